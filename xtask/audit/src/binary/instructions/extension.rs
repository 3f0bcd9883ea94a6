//! The optional parts of the two instruction sets, and sets of them.

use std::fmt;

/// What compilers emit when told the processor, beyond the first x86-64 or Armv8.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extension {
    Sse3,
    Sse4,
    Avx,
    Avx2,
    Fma,
    F16c,
    Bmi,
    AvxVnni,
    Avx512,
    Avx512Vbmi,
    Avx512Vnni,
    Avx512Bf16,
    Avx512IceLake,
    Avx512Fp16,
    Gfni,
    Amx,
    AmdOnly,
    Lse,
    Rdm,
    Rcpc,
    Fp16,
    DotProduct,
    Armv84,
    Bf16,
    Int8Matrix,
    Sve,
    Sve2,
    Sme,
}

const NAMES: &[(Extension, &str)] = &[
    (Extension::Sse3, "SSE3"),
    (Extension::Sse4, "SSE4"),
    (Extension::Avx, "AVX"),
    (Extension::Avx2, "AVX2"),
    (Extension::Fma, "FMA"),
    (Extension::F16c, "F16C"),
    (Extension::Bmi, "BMI"),
    (Extension::AvxVnni, "AVX-VNNI"),
    (Extension::Avx512, "AVX-512"),
    (Extension::Avx512Vbmi, "AVX-512 VBMI"),
    (Extension::Avx512Vnni, "AVX-512 VNNI"),
    (Extension::Avx512Bf16, "AVX-512 BF16"),
    (Extension::Avx512IceLake, "Ice Lake's additions to AVX-512"),
    (Extension::Avx512Fp16, "AVX-512 FP16"),
    (Extension::Gfni, "GFNI"),
    (Extension::Amx, "AMX"),
    (Extension::AmdOnly, "AMD-only instructions"),
    (Extension::Lse, "LSE"),
    (Extension::Rdm, "RDM"),
    (Extension::Rcpc, "RCpc"),
    (Extension::Fp16, "FP16"),
    (Extension::DotProduct, "DotProd"),
    (Extension::Armv84, "instructions of Armv8.3 or Armv8.4"),
    (Extension::Bf16, "BF16"),
    (Extension::Int8Matrix, "I8MM"),
    (Extension::Sve, "SVE"),
    (Extension::Sve2, "SVE2"),
    (Extension::Sme, "SME"),
];

impl fmt::Display for Extension {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(extension, _)| extension == self);
        formatter.pad(named.expect("every extension has a name").1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions(u64);

impl Extensions {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    pub const fn with(mut self, mut more: &[Extension]) -> Self {
        while let [first, rest @ ..] = more {
            self.0 |= 1 << *first as u32;
            more = rest;
        }
        self
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Extension> {
        NAMES.iter().map(|&(it, _)| it).filter(move |&it| self.0 & (1 << it as u32) != 0)
    }
}

impl fmt::Display for Extensions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&Vec::from_iter(self.iter().map(|it| it.to_string())).join(", "))
    }
}
