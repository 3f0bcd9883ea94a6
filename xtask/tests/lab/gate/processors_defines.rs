//! Defines that would let the compiler assume a later processor.

use crate::workbench::*;

#[test]
fn a_define_cannot_raise_the_baseline() {
    let check = |leg: &str, lines: &str| {
        let bench = Workbench::new();
        bench.add_to_leg(leg, lines);
        bench.run(&["plan"])
    };
    for (leg, lines) in [
        ("linux-x64-cpu", "defines.GGML_AVX512 = true"),
        ("linux-x64-cpu", "defines.GGML_AVX_VNNI = 'ON'"),
        ("linux-x64-cpu", "cpu_baseline = 'x86-64-v2'\ndefines.GGML_AVX2 = true"),
        ("linux-x64-cpu", "defines.CMAKE_C_FLAGS = '-O2 -march=native'"),
        ("linux-x64-cpu", "defines.CMAKE_CXX_FLAGS_RELEASE = '-mavx2'"),
        ("windows-x64-cpu", "defines.CMAKE_CXX_FLAGS = '/arch:AVX512'"),
        ("linux-arm64-cpu", "defines.GGML_CPU_ARM_ARCH = 'armv8-a+dotprod'"),
        ("macos-arm64-metal", "defines.CMAKE_C_FLAGS = '-mcpu=apple-m2'"),
    ] {
        check(leg, lines).exits(2).says("the oldest processor of this leg");
    }
    for (leg, lines) in [
        ("linux-x64-cpu", "defines.GGML_AVX512 = false\ndefines.GGML_AVX2 = true"),
        ("linux-x64-cpu", "defines.CMAKE_C_FLAGS = '-march=x86-64 -mtune=znver3 -mno-avx -m64'"),
        ("windows-arm64-cpu", "defines.GGML_CPU_ARM_ARCH = 'armv8.2-a+dotprod+fp16'"),
        ("macos-arm64-metal", "defines.CMAKE_C_FLAGS = '-mcpu=apple-m1'"),
    ] {
        check(leg, lines).exits(0);
    }
}
