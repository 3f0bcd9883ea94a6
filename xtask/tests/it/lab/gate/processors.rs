//! The build machine's processor, baked in.

use xtask::gate::Rule;

use crate::lab::workbench::*;

const LOOP: &str = "float sum[256]; int main(int n) { for (int i = 0; i < 256; i++) sum[i] = sum[i] * n + i; return 0; }";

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
    bench.programs(
        ARM,
        "int main(void) { __asm__(\"sdot v0.4s, v1.16b, v2.16b\"); return 0; }",
        "-march=armv8.2-a+dotprod",
    );
    bench.gate("linux-arm64-cpu").fails(Rule::CpuBaseline, "DotProd");
}

#[test]
fn a_plugin_bundle_needs_a_variant_that_every_processor_runs() {
    let (bench, leg) = (Workbench::new(), "linux-x64-cpu");
    bench.programs(ELF, MAIN, "");
    bench.library("bundle/libggml-cpu-haswell.so", LOOP, "-O2 -march=haswell");
    bench.gate(leg).fails(Rule::CpuBaseline, "libggml-cpu-x64.so: is missing");
    bench.library("bundle/libggml-cpu-x64.so", LOOP, "-O2 -march=haswell");
    bench.gate(leg).fails(Rule::CpuBaseline, "libggml-cpu-x64.so: uses");
    bench.library("bundle/libggml-cpu-x64.so", LOOP, "-O2");
    bench.gate(leg).passes_clean();
}

#[test]
fn the_guarded_paths_that_msvc_scatters_are_no_fault() {
    let with_plain_functions = |count: usize| {
        let bench = Workbench::new();
        let function = |index| {
            let body = if index < 100 { "cpuid; vpaddd %ymm0, %ymm1, %ymm2" } else { "nop" };
            format!("API int f{index}(void) {{ __asm__(\"{body}\"); return {index}; }}")
        };
        bench.programs(PE, MAIN, "");
        bench.library(
            "bundle/ggml-cpu-x64.dll",
            &String::from_iter((0..100 + count).map(function)),
            "",
        );
        bench.gate("windows-x64-cpu")
    };
    with_plain_functions(3000).passes_clean().leaves_unchecked("tests the processor");
    with_plain_functions(300).fails(Rule::CpuBaseline, "AVX2 in 100");
}

#[test]
fn windows_on_arm_starts_from_the_mirrors_lowest_variant() {
    let (bench, leg) = (Workbench::new(), "windows-arm64-cpu");
    let arm = "--target=aarch64-pc-windows-msvc -march=armv8.6-a";
    let using = |instruction| {
        format!("API void f(void) {{ __asm__(\"{instruction} v0.4s, v1.16b, v2.16b\"); }}")
    };
    bench.programs(PE, MAIN, arm);
    bench.library("bundle/ggml-cpu-armv8.6_0.dll", &using("smmla"), arm);
    bench.gate(leg).fails(Rule::CpuBaseline, "ggml-cpu-armv8.2_2.dll: is missing");
    bench.library("bundle/ggml-cpu-armv8.2_2.dll", &using("smmla"), arm);
    bench.gate(leg).fails(Rule::CpuBaseline, "uses I8MM");
    bench.library("bundle/ggml-cpu-armv8.2_2.dll", &using("sdot"), arm);
    bench.gate(leg).passes_clean();
}
