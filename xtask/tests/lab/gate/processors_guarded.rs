//! Code for a later processor is sound behind a test of the processor, and only there.

use xtask::audit::gate::Rule;

use super::processors::passes_fully;
use crate::workbench::*;

const X86: &str = r#"
    #define APART __attribute__((noinline)) static
    #define LATER __asm__ volatile("vpaddd %zmm0, %zmm1, %zmm2")
    APART void fast(void) { LATER; }
    APART void slow(void) { __asm__ volatile("pause"); }
    APART int ask(void) { int a = 7, b, c = 0, d; __asm__ volatile("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d)); return b >> 16 & 1; }
    static volatile int level; int (*volatile asker)(void); void (*volatile chosen)(void);
    APART void remember(void) { if (ask()) level = 6; }
"#;

/// Gates a `main` with this body, for Linux and Windows, with and without optimisation.
fn each_build(body: &str, judge: impl Fn(Verdict)) {
    for (format, leg) in [(ELF, "linux-x64-cpu"), (PE, "windows-x64-cpu")] {
        let bench = Workbench::new();
        let code = X86.replace("asker)(void)", "asker)(void) = ask");
        for level in ["-O0", "-O2"] {
            bench.programs(
                format,
                &format!("{code} int main(int n) {{ {body} return 0; }}"),
                level,
            );
            judge(bench.gate(leg));
        }
    }
}

#[test]
fn a_use_behind_a_test_is_no_fault() {
    for body in [
        "if (ask()) fast(); else slow();",
        "remember(); for (int i = 0; i < n; i++) if (level > 5) LATER;",
        "chosen = ask() ? fast : slow; chosen();",
        "if (asker && asker()) fast();",
    ] {
        each_build(body, passes_fully);
    }
}

/// Microsoft's static runtime has such versions of `memcpy`, which only the loader patches in.
#[test]
fn a_windows_function_that_nothing_refers_to_never_runs() {
    let bench = Workbench::new();
    let gate = |call: &str| {
        let code = format!(
            "{X86} void spare(void) {{ LATER; slow(); level++; }} int main(void) {{ remember(); {call} return 0; }}"
        );
        bench.programs(PE, &code, "-O0");
        bench.gate("windows-x64-cpu")
    };
    passes_fully(gate(""));
    gate("spare();").fails(Rule::CpuBaseline, "AVX-512");
}

/// MSVC's library has such functions. They call nothing, so no table says where they start.
#[test]
fn a_test_counts_in_a_function_that_is_both_jumped_to_and_called() {
    let bench = Workbench::new();
    let search = r#"__asm__(".text; int3; search: cmpl $5, level(%rip); jle 1f; vpaddd %zmm0, %zmm1, %zmm2; 1: ret; int3");"#;
    let caller = "APART void call(void) { __asm__ volatile(\"call search\"); slow(); level++; }";
    let jumper = r#"__attribute__((naked)) void jump(void) { __asm__("jmp search"); } void (*volatile kept)(void) = jump;"#;
    let code = format!(
        "{X86} {search} {caller} {jumper} int main(void) {{ remember(); call(); kept(); return 0; }}"
    );
    bench.programs(PE, &code, "-O2");
    passes_fully(bench.gate("windows-x64-cpu"));
}

#[test]
fn a_test_excuses_only_what_it_guards() {
    for body in [
        "if (ask()) slow(); LATER;",
        "remember(); if (n > 1) fast();",
        "if (ask()) fast(); if (n > 1) fast();",
    ] {
        each_build(body, |verdict| drop(verdict.fails(Rule::CpuBaseline, "uses AVX-512 in 1")));
    }
}

#[test]
fn a_use_in_one_case_of_a_switch_is_seen() {
    let bench = Workbench::new();
    let cases = String::from_iter(
        (0..8).map(|it| format!("case {it}: level = n * {it}; slow(); level += {it}; break;")),
    );
    let code =
        format!("{X86} int main(int n) {{ switch (n) {{ {cases} case 8: LATER; }} return 0; }}");
    bench.programs(ELF, &code, "-O2");
    bench.gate("linux-x64-cpu").fails(Rule::CpuBaseline, "uses AVX-512 in 1");
}

#[test]
fn a_mac_program_that_calls_sysctl_must_use_the_answer() {
    let bench = Workbench::new();
    let system = "-Wl,-install_name,/usr/lib/libSystem.B.dylib";
    let stubs = "int sysctlbyname(void) { return 0; } void bind(void) __asm__(\"dyld_stub_binder\"); void bind(void) {}";
    bench.compile("sdk/libSystem.dylib", stubs, &format!("-shared {MACHO} {system}"));
    let with_condition = |condition: &str| {
        let code = format!(
            r#"int sysctlbyname(); int main(int n) {{ int has = 0; long size = 4;
            sysctlbyname("hw.optional.arm.FEAT_I8MM", &has, &size, 0, 0);
            if ({condition}) __asm__ volatile("smmla v0.4s, v1.16b, v2.16b"); return 0; }}"#
        );
        bench.programs(
            MACHO,
            &code,
            "-O2 -fno-stack-protector -march=armv8.6-a sdk/libSystem.dylib",
        );
        bench.gate("macos-arm64-metal").findings.iter().any(|it| it.rule == Rule::CpuBaseline)
    };
    assert!(!with_condition("has"));
    assert!(with_condition("n > 1"));
}

#[test]
fn outline_atomics_are_no_fault() {
    let bench = Workbench::new();
    let code = r#"char flag; int main(void) { __asm__("adrp x16, flag; ldrb w16, [x16, :lo12:flag];"
        "cbz w16, 1f; ldaddal w0, w0, [x1]; 1:"); return 0; }"#;
    bench.programs(ARM, code, "-march=armv8.1-a");
    passes_fully(bench.gate("linux-arm64-cpu"));
}

/// These shapes are from MSVC's output in node-llama-cpp.
#[test]
fn on_windows_a_flag_that_nothing_sets_and_an_exported_template_are_no_fault() {
    let bench = Workbench::new();
    let has_fault = |code: &str, body: &str| {
        let code = format!(
            r#"#define LATER __asm__ volatile("vpaddd %ymm0, %ymm1, %ymm2")
            volatile int flag; {code} int main(int n) {{ if (flag) LATER; {body} return 0; }}"#
        );
        bench.programs(PE, &code, "-O2");
        bench.gate("windows-x64-cpu").findings.iter().any(|it| it.rule == Rule::CpuBaseline)
    };
    bench.add_to_leg("windows-x64-cpu", "cpu_baseline = 'x86-64'");
    let export = |name: &str| {
        format!(
            r#"__declspec(dllexport) void f(void) __asm__("{name}"); void f(void) {{ LATER; }}"#
        )
    };
    assert!(!has_fault("", ""));
    assert!(has_fault("", "flag = n;"));
    assert!(!has_fault(&export("??R<lambda_1>@@QEBAXXZ"), ""));
    assert!(!has_fault(&export("??$count@_K@std@@YAH_K@Z"), ""));
    assert!(has_fault(&export("?f@@YAXXZ"), ""));
}
