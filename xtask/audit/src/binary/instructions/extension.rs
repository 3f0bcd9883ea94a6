//! The optional parts of the two instruction sets, and sets of them.

use std::fmt;

/// Declares the extensions, each with its name for messages.
macro_rules! extensions {
    ($($extension:ident = $name:literal,)*) => {
        /// What compilers emit when told the processor, beyond the first x86-64 or Armv8.0.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Extension {
            $($extension,)*
        }

        const NAMES: &[(Extension, &str)] = &[$((Extension::$extension, $name),)*];
    };
}

extensions! {
    Sse3 = "SSE3",
    Sse4 = "SSE4",
    Avx = "AVX",
    Avx2 = "AVX2",
    Fma = "FMA",
    F16c = "F16C",
    Bmi = "BMI",
    AvxVnni = "AVX-VNNI",
    Avx512 = "AVX-512",
    Avx512Vbmi = "AVX-512 VBMI",
    Avx512Vnni = "AVX-512 VNNI",
    Avx512Bf16 = "AVX-512 BF16",
    Avx512IceLake = "Ice Lake's additions to AVX-512",
    Avx512Fp16 = "AVX-512 FP16",
    Gfni = "GFNI",
    Amx = "AMX",
    AmdOnly = "AMD-only instructions",
    Lse = "LSE",
    Rdm = "RDM",
    Rcpc = "RCpc",
    Fp16 = "FP16",
    DotProduct = "DotProd",
    Armv84 = "instructions of Armv8.3 or Armv8.4",
    Bf16 = "BF16",
    Int8Matrix = "I8MM",
    Sve = "SVE",
    Sve2 = "SVE2",
    Sme = "SME",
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

    pub fn has(self, extension: Extension) -> bool {
        self.0 & (1 << extension as u32) != 0
    }
}

impl fmt::Display for Extensions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = NAMES.iter().filter(|(extension, _)| self.has(*extension));
        formatter.pad(&Vec::from_iter(members.map(|(_, name)| *name)).join(", "))
    }
}
