//! What each baseline has, and what each of ggml's CPU variants may assume.

use super::Extension::*;
use super::Extensions;
use crate::model::{Arch, CpuBaseline, Os};

const V2: Extensions = Extensions::NONE.with(&[Sse3, Sse4]);
const V3: Extensions = V2.with(&[Avx, Avx2, Fma, F16c, Bmi]);
const V4: Extensions = V3.with(&[Avx512]);
const ICE_LAKE: Extensions = V4.with(&[Avx512Vbmi, Avx512Vnni, Avx512IceLake, Gfni]);

/// Every processor with DotProd has the other three.
const ARMV8_2: Extensions = Extensions::NONE.with(&[Lse, Rdm, Rcpc, DotProduct]);
const APPLE_M1: Extensions = ARMV8_2.with(&[Fp16, Armv84]);
const ARMV8_6: Extensions = APPLE_M1.with(&[Bf16, Int8Matrix]);

/// The oldest processor that a bundle runs on.
#[derive(Clone, Copy)]
pub struct Processor {
    pub name: &'static str,
    /// For users. Manifests store it and are compared by it, so it must not be reworded.
    pub title: &'static str,
    pub extensions: Extensions,
}

impl Processor {
    pub fn baseline(os: Os, arch: Arch, level: CpuBaseline) -> Self {
        let (name, title, extensions) = match (arch, os, level) {
            (Arch::Arm64, Os::Macos, _) => ("the Apple M1", "Apple M1", APPLE_M1),
            (Arch::Arm64, Os::Windows, _) => {
                ("Armv8.2 with DotProd", "Armv8.2 (DotProd)", ARMV8_2.with(&[Fp16]))
            }
            (Arch::Arm64, Os::Linux, _) => ("Armv8.0", "Armv8.0", Extensions::NONE),
            (Arch::X64, _, CpuBaseline::V3) => ("x86-64-v3", "x86-64-v3 (AVX2)", V3),
            // Apple's compilers assume SSE4, which every Intel Mac in support has.
            (Arch::X64, Os::Macos, _) | (Arch::X64, _, CpuBaseline::V2) => {
                ("x86-64-v2", "x86-64-v2 (SSE4.2)", V2)
            }
            (Arch::X64, _, CpuBaseline::V1) => ("x86-64", "x86-64", Extensions::NONE),
        };
        Self { name, title, extensions }
    }

    /// What a level of x86-64 has.
    pub fn level(level: u32) -> Extensions {
        match level {
            ..=1 => Extensions::NONE,
            2 => V2,
            3 => V3,
            4.. => V4,
        }
    }

    /// `name` follows `ggml-cpu-`. ggml lists the variants in its `src/CMakeLists.txt`.
    pub fn of_variant(name: &str) -> Option<Extensions> {
        Some(match name {
            "x64" | "armv8.0_1" => Extensions::NONE,
            "sse42" => V2,
            "sandybridge" => V2.with(&[Avx]),
            "ivybridge" => V2.with(&[Avx, F16c]),
            "piledriver" => V2.with(&[Avx, F16c, Fma]),
            "haswell" => V3,
            "alderlake" => V3.with(&[AvxVnni, Gfni]),
            "skylakex" => V4,
            "cannonlake" => V4.with(&[Avx512Vbmi]),
            "cascadelake" => V4.with(&[Avx512Vnni]),
            "cooperlake" => V4.with(&[Avx512Vnni, Avx512Bf16]),
            "icelake" => ICE_LAKE,
            "zen4" => ICE_LAKE.with(&[Avx512Bf16]),
            "sapphirerapids" => ICE_LAKE.with(&[Avx512Bf16, Avx512Fp16, AvxVnni, Amx]),
            "armv8.2_1" => ARMV8_2,
            "armv8.2_2" => ARMV8_2.with(&[Fp16]),
            "armv8.2_3" => ARMV8_2.with(&[Fp16, Sve]),
            "apple_m1" => APPLE_M1,
            "armv8.6_0" | "apple_m2_m3" => ARMV8_6,
            "armv8.6_1" => ARMV8_6.with(&[Sve]),
            "armv8.6_2" => ARMV8_6.with(&[Sve, Sve2]),
            // Armv9 includes SVE2, so compilers use it in both.
            "armv9.2_1" | "armv9.2_2" => ARMV8_6.with(&[Sve, Sve2, Sme]),
            "apple_m4" => ARMV8_6.with(&[Sme]),
            _ => return None,
        })
    }
}
