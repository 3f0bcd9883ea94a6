//! Finds CMake variables that would let the compiler assume more than the leg's oldest processor.

use crate::binary::instructions::Extension::{self, *};
use crate::binary::instructions::{Extensions, Processor};
use crate::model::{Arch, CpuBaseline, Os, Product, Promise, is_on};

/// How the names of x86 features start, in `-m` flags and in ggml's switches. The first match counts.
const X86_FEATURES: &[(&[&str], Extension)] = &[
    (&["sse4a", "fma4", "xop", "tbm"], AmdOnly),
    (&["sse3", "ssse3"], Sse3),
    (&["sse4", "popcnt", "crc32"], Sse4),
    (&["avx512", "avx10", "apx"], Avx512),
    (&["avxvnni", "avx_vnni", "avxifma", "avxneconvert"], AvxVnni),
    (&["avx2"], Avx2),
    (&["avx", "sse2avx"], Avx),
    (&["fma"], Fma),
    (&["f16c"], F16c),
    (&["bmi", "lzcnt", "abm", "movbe"], Bmi),
    (&["gfni"], Gfni),
    (&["amx"], Amx),
];

/// The same for what follows a `+` in the name of an Arm processor.
const ARM_FEATURES: &[(&[&str], Extension)] = &[
    (&["lse"], Lse),
    (&["rdm"], Rdm),
    (&["rcpc"], Rcpc),
    (&["fp16"], Fp16),
    (&["dotprod"], DotProduct),
    (&["bf16"], Bf16),
    (&["i8mm"], Int8Matrix),
    (&["sve"], Sve),
    (&["sme"], Sme),
];

/// The reason that `name` may not have `value` on this leg, if there is one.
pub fn raised_baseline(promise: &Promise, name: &str, value: &str) -> Option<String> {
    let is_flags = name.starts_with("CMAKE_") && name.contains("_FLAGS");
    // ggml's switches reach only a linked CPU backend. Flags also reach the code that chooses
    // among plugins, which every x86-64 processor runs.
    let may_have_plugins = promise.product == Product::Programs && promise.os != Os::Macos;
    let level = if is_flags && may_have_plugins { CpuBaseline::V1 } else { promise.cpu_baseline };
    let baseline = Processor::baseline(promise.os, promise.arch, level);
    let raises = |needed: Extensions| !needed.without(baseline.extensions).is_empty();
    let culprit = match (name.strip_prefix("GGML_"), promise.arch) {
        _ if is_flags => value.split([' ', ';', '"', '\'']).find(|flag| raises(of_flag(flag)))?,
        (Some("CPU_ARM_ARCH"), Arch::Arm64) if !value.is_empty() && raises(of_name(value)) => value,
        (Some(switch), Arch::X64) if is_on(value) && raises(of_feature(X86_FEATURES, switch)) => {
            name
        }
        _ => return None,
    };
    let remedy = match (is_flags, promise.arch, level) {
        (false, Arch::X64, CpuBaseline::V1 | CpuBaseline::V2) => {
            "remove it, or raise `cpu_baseline`"
        }
        _ => "remove it, since ggml's CPU variants are what serves later processors",
    };
    Some(format!(
        "{culprit} is not known to suit the oldest processor of this leg, {}; {remedy}",
        baseline.name
    ))
}

fn of_flag(flag: &str) -> Extensions {
    let flag = flag.to_ascii_lowercase();
    // clang-cl and nvcc pass flags on with these prefixes.
    let flag = ["/clang:", "-clang:", "-xcompiler="]
        .iter()
        .fold(&*flag, |rest, prefix| rest.trim_start_matches(prefix));
    let named = ["-march=", "-mcpu=", "/arch:", "-arch:"]
        .iter()
        .find_map(|prefix| flag.strip_prefix(prefix));
    match (named, flag.strip_prefix("-m")) {
        (Some(name), _) => of_name(name),
        // `-mavx256-*` only tunes code that is AVX already.
        (None, Some(feature)) if !feature.starts_with("avx256-") => {
            of_feature(X86_FEATURES, feature)
        }
        _ => Extensions::NONE,
    }
}

fn of_feature(table: &[(&[&str], Extension)], feature: &str) -> Extensions {
    let feature = feature.to_ascii_lowercase();
    let found =
        table.iter().find(|(starts, _)| starts.iter().any(|start| feature.starts_with(start)));
    found.map_or(Extensions::NONE, |&(_, extension)| Extensions::NONE.with(&[extension]))
}

/// A processor that is not listed here, `native` included, may have anything.
fn of_name(name: &str) -> Extensions {
    let (processor, features) = name.split_once('+').unwrap_or((name, ""));
    let has = |extensions| Extensions::NONE.with(extensions);
    let own = match processor.trim_end_matches("-a") {
        "x86-64" | "k8" | "sse2" | "generic" => Extensions::NONE,
        "x86-64-v2" | "core2" | "penryn" | "nehalem" | "westmere" | "sse4.2" => Processor::level(2),
        "x86-64-v3" | "sandybridge" | "ivybridge" | "haswell" | "core-avx2" | "avx" | "avx2" => {
            Processor::level(3)
        }
        "armv8" | "armv8.0" | "cortex-a53" | "cortex-a57" | "cortex-a72" => Extensions::NONE,
        "armv8.1" | "armv8.2" => has(&[Lse, Rdm]),
        "cortex-a55" | "cortex-a76" | "neoverse-n1" => has(&[Lse, Rdm, Rcpc, Fp16, DotProduct]),
        "armv8.3" | "armv8.4" | "armv8.5" | "apple-m1" | "apple-a14" => has(&[Lse, Armv84]),
        _ => Extensions::ALL,
    };
    features.split('+').fold(own, |all, feature| all.union(of_feature(ARM_FEATURES, feature)))
}
