/* A seed for the fuzzer, with a constructor, a switch, pointers, and a test of the processor. */

#ifdef __x86_64__
#define LATER __asm__ volatile("vpaddd %ymm0, %ymm1, %ymm2")
#define ASK(answer) __asm__ volatile("cpuid" : "=b"(answer) : "a"(7) : "ecx", "edx")
#else
#define LATER __asm__ volatile(".inst 0x4e829420") /* sdot */
#define ASK(answer) __asm__ volatile("mrs %0, ID_AA64ISAR0_EL1" : "=r"(answer))
#endif

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

static volatile long level;

__attribute__((noinline)) static void fast(void) { LATER; }
__attribute__((noinline)) static void slow(void) { level++; }
void (*volatile chosen)(void) = slow;

__attribute__((constructor)) static void ask(void) {
    long answer;
    ASK(answer);
    level = answer;
}

EXPORTED int ggml_backend_score(void) { return level > 5; }

EXPORTED int ggml_backend_init(int choice) {
    switch (choice) {
        case 0: slow(); return 3;
        case 1: chosen = level ? fast : slow; return 5;
        case 2: chosen(); return 7;
        case 3: if (ggml_backend_score()) LATER; return 11;
        case 4: ask(); return 13;
    }
    return 0;
}
