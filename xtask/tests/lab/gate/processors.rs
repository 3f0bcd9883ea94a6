//! The build machine's processor, baked in.

use xtask::audit::gate::Rule;
use xtask::model::Severity;

use crate::workbench::*;

const LOOP: &str = "float sum[256]; int main(int n) { for (int i = 0; i < 256; i++) sum[i] = sum[i] * n + i; return 0; }";

/// What ggml needs of a CPU variant, and a mark that the program opens plugins.
pub const PLUGIN: &str = "API void *ggml_backend_init(void) { return 0; } API int ggml_backend_score(void) { return 1; }";
pub const OPENS_PLUGINS: &str =
    "const char *volatile entry = \"ggml_backend_init\"; int main(void) { return !entry; }";
const ARM_MAX: &str = "-march=armv8.6-a+fp16+sve2";

fn plugin_using(instruction: &str) -> String {
    format!("{PLUGIN} API void kernel(void) {{ __asm__(\"{instruction}\"); }}")
}

#[track_caller]
pub fn passes_fully(verdict: Verdict) {
    let unchecked = verdict.passes_clean().json["not_checked"].to_string();
    assert!(!unchecked.contains("processor") && !unchecked.contains("instructions"), "{unchecked}");
}

#[test]
fn a_linked_build_keeps_to_its_baseline() {
    for (format, leg) in [(ELF, "linux-x64-cpu"), (PE, "windows-x64-cpu")] {
        let bench = Workbench::new();
        let build = |processor: &str| {
            bench.programs(format, &format!("int _fltused; {LOOP}"), &format!("-O2 {processor}"))
        };
        build("-march=skylake-avx512 -mprefer-vector-width=512");
        bench.gate(leg).fails(Rule::CpuBaseline, "AVX-512");
        build("-march=haswell");
        bench.gate(leg).passes_clean();
        bench.add_to_leg(leg, "cpu_baseline = 'x86-64-v2'");
        bench.gate(leg).fails(Rule::CpuBaseline, "its baseline, x86-64-v2");
    }
}

#[test]
fn an_arm_build_keeps_to_armv8() {
    let bench = Workbench::new();
    bench.programs(ARM, LOOP, "-O2");
    bench.gate("linux-arm64-cpu").passes_clean();
    let using = |code| format!("int main(void) {{ __asm__(\"{code}\"); return 0; }}");
    bench.programs(
        ARM,
        &using("fcvt s0, h0; fcvtl v0.4s, v0.4h; fmul d0, d1, d24; ldaxr w0, [x1]"),
        "",
    );
    passes_fully(bench.gate("linux-arm64-cpu"));
    for (instruction, extension) in [
        ("sdot v0.4s, v1.16b, v2.16b", "DotProd"),
        ("ldaddal w0, w1, [x2]", "LSE"),
        ("casal x0, x1, [x2]", "LSE"),
        ("ldapr w0, [x1]", "RCpc"),
        ("sqrdmlah v0.4s, v1.4s, v2.4s", "RDM"),
        ("fmla v0.8h, v1.8h, v2.8h", "FP16"),
        ("fadd h0, h1, h2", "FP16"),
        ("bfmmla v0.4s, v1.8h, v2.8h", "BF16"),
        ("usdot v0.4s, v1.16b, v2.16b", "I8MM"),
        ("sdot z0.s, z1.b, z2.b", "SVE"),
        ("smlalb z0.s, z1.h, z2.h", "SVE2"),
    ] {
        bench.programs(ARM, &using(instruction), ARM_MAX);
        bench.gate("linux-arm64-cpu").fails(Rule::CpuBaseline, &format!("uses {extension} in 1"));
    }
}

#[test]
fn a_plugin_bundle_needs_a_variant_that_every_processor_runs() {
    let (bench, leg) = (Workbench::new(), "linux-x64-cpu");
    let code = format!("{PLUGIN} {LOOP}");
    bench.programs(ELF, OPENS_PLUGINS, "");
    bench.library("bundle/libggml-cpu-haswell.so", &code, "-O2 -march=haswell");
    bench.gate(leg).fails(Rule::CpuBaseline, "libggml-cpu-x64.so: is missing");
    bench.library("bundle/libggml-cpu-x64.so", &code, "-O2 -march=haswell");
    bench.gate(leg).fails(Rule::CpuBaseline, "libggml-cpu-x64.so: uses");
    bench.library("bundle/libggml-cpu-x64.so", &code, "-O2");
    bench.gate(leg).passes_clean();
}

#[test]
fn windows_on_arm_starts_from_the_mirrors_lowest_variant() {
    let (bench, leg) = (Workbench::new(), "windows-arm64-cpu");
    let arm = "--target=aarch64-pc-windows-msvc -march=armv8.6-a";
    let using = |name| plugin_using(&format!("{name} v0.4s, v1.16b, v2.16b"));
    bench.programs(PE, OPENS_PLUGINS, arm);
    bench.library("bundle/ggml-cpu-armv8.6_0.dll", &using("smmla"), arm);
    bench.gate(leg).fails(Rule::CpuBaseline, "ggml-cpu-armv8.2_2.dll: is missing");
    bench.library("bundle/ggml-cpu-armv8.2_2.dll", &using("smmla"), arm);
    bench.gate(leg).fails(Rule::CpuBaseline, "uses I8MM");
    bench.library("bundle/ggml-cpu-armv8.2_2.dll", &using("sdot"), arm);
    bench.gate(leg).passes_clean();
}

fn with_variants() -> Workbench {
    let bench = Workbench::new();
    bench.programs(ELF, OPENS_PLUGINS, "");
    bench.library("bundle/libggml-cpu-x64.so", PLUGIN, "");
    bench
}

#[test]
fn each_variant_is_held_to_its_name() {
    let (bench, leg) = (with_variants(), "linux-x64-cpu");
    let path = |name| format!("bundle/libggml-cpu-{name}.so");
    for (instruction, own, lower) in [
        ("vpaddd %ymm0, %ymm1, %ymm2", "haswell", "piledriver"),
        // This is vpdpbusd in the encoding of AVX-VNNI.
        (".byte 0xc4, 0xe2, 0x75, 0x50, 0xd0", "alderlake", "haswell"),
        ("vpdpbusd %zmm0, %zmm1, %zmm2", "cascadelake", "skylakex"),
    ] {
        bench.library(&path(own), &plugin_using(instruction), "");
        passes_fully(bench.gate(leg));
        bench.rename(&path(own), &path(lower));
        bench.gate(leg).fails(Rule::CpuBaseline, &format!("named for, {lower}"));
        bench.remove(&path(lower));
    }
    bench.library(&path("future"), &plugin_using("vpdpbusd %zmm0, %zmm1, %zmm2"), "");
    bench.gate(leg).passes_clean().leaves_unchecked("libggml-cpu-future.so");
}

#[test]
fn what_runs_while_a_variant_is_scored_keeps_to_the_baseline() {
    let (bench, leg) = (with_variants(), "linux-x64-cpu");
    let helper = "void helper(void) { __asm__(\"vzeroupper\"); }";
    for code in [
        format!("{PLUGIN} __attribute__((constructor)) static void f(void) {{ helper(); }}"),
        format!("{PLUGIN} __attribute__((destructor)) static void f(void) {{ helper(); }}"),
        PLUGIN.replace("return 1", "helper(); return 1"),
    ] {
        bench.library("bundle/libggml-cpu-haswell.so", &format!("{helper} {code}"), "");
        bench.gate(leg).fails(Rule::CpuBaseline, "ggml runs those on every processor");
    }
    let once_chosen = PLUGIN.replace("return 0", "helper(); return 0");
    bench.library("bundle/libggml-cpu-haswell.so", &format!("{helper} {once_chosen}"), "");
    passes_fully(bench.gate(leg));
}

#[test]
fn the_constructors_of_a_dll_are_found_from_its_entry_point() {
    let (bench, leg) = (Workbench::new(), "windows-x64-cpu");
    bench.programs(PE, OPENS_PLUGINS, "");
    bench.library("bundle/ggml-cpu-x64.dll", PLUGIN, "");
    let build = |section: &str| {
        let code = format!(
            r#"{PLUGIN} typedef void (*F)(void); static void fill(void) {{ __asm__("vzeroupper"); }}
            __attribute__((section(".CRT$XCA"))) F first; __attribute__((section(".CRT$XCZ"))) F last;
            __attribute__((section("{section}"))) F own = fill;
            void run(F *from, F *to) {{ for (; from < to; from++) if (*from) (*from)(); }}
            int start(void) {{ run(&first, &last); return 1; }}"#
        );
        let code = code.replace("API", "__declspec(dllexport)");
        bench.compile(
            "bundle/ggml-cpu-haswell.dll",
            &code,
            &format!("-shared {PE} -Wl,/entry:start,/implib:v.lib"),
        );
        bench.gate(leg)
    };
    build(".CRT$XCU").fails(Rule::CpuBaseline, "its constructors");
    passes_fully(build(".other"));
}

#[test]
fn a_note_cannot_demand_more_than_the_baseline() {
    let (bench, leg) = (Workbench::new(), "linux-x64-cpu");
    let demanding = |level: u32| {
        let note = format!(
            ".long 4, 16, 5; .asciz \\\"GNU\\\"; .long 0xc0008002, 4, {}, 0",
            1 << (level - 1)
        );
        let section = ".pushsection .note.level,\\\"a\\\",@note; .p2align 3";
        bench.programs(ELF, &format!("__asm__(\"{section}; {note}; .popsection\"); {MAIN}"), "");
        bench.gate(leg)
    };
    passes_fully(demanding(3));
    demanding(4).fails(Rule::CpuBaseline, "demands x86-64-v4");
}

#[test]
fn a_file_without_a_section_table_is_still_read() {
    let bench = with_variants();
    bench.library(
        "bundle/libggml-cpu-x64.so",
        &plugin_using("vzeroupper"),
        "-fno-asynchronous-unwind-tables",
    );
    bench.tool("llvm-objcopy --strip-sections bundle/libggml-cpu-x64.so");
    bench.gate("linux-x64-cpu").has(Severity::Error, Rule::CpuBaseline, "uses AVX in 1");
}

#[test]
fn the_x64_part_of_a_hybrid_dll_is_not_read_as_arm() {
    let (bench, arm) = (Workbench::new(), "--target=aarch64-pc-windows-msvc");
    let with_range_of_kind = |kind: u32| {
        // Read as Arm, the first word is an SVE instruction.
        let code = format!(
            r#"API int native(void) {{ return 0; }}
            __asm__(".text\n.p2align 4\n.globl part\npart: .long 0x043a018a, 0xd65f03c0\n"
                ".section .rdata,\"dr\"\n.p2align 3\nmap: .long part@IMGREL + {kind}, 8\n"
                "hybrid: .long 1, map@IMGREL, 1, 0\n.globl _load_config_used\n"
                "_load_config_used: .long 0x140\n.fill 0xc4\n.quad hybrid\n.fill 0x70\n");"#
        );
        bench.library("bundle/hybrid.dll", &code, &format!("{arm} -Wl,/export:part"));
        bench.programs(PE, &calling("native"), &format!("{arm} -Wl,hybrid.lib"));
        bench.gate("windows-arm64-cpu")
    };
    passes_fully(with_range_of_kind(2));
    with_range_of_kind(0).fails(Rule::CpuBaseline, "uses SVE");
}
