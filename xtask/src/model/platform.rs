//! Operating systems, processors and compute backends.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
    Macos,
}

impl Os {
    pub const ALL: [Self; 3] = [Self::Linux, Self::Windows, Self::Macos];

    pub const HOST: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::Macos
    } else {
        Self::Linux
    };

    /// The file name of a program.
    pub fn executable(self, stem: &str) -> String {
        match self {
            Self::Windows => format!("{stem}.exe"),
            Self::Linux | Self::Macos => stem.to_owned(),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    #[serde(alias = "x86_64", alias = "amd64")]
    X64,
    #[serde(alias = "aarch64")]
    Arm64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X64, Self::Arm64];

    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::X64 };
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cpu,
    Vulkan,
    Cuda,
    Rocm,
    Metal,
}

impl Backend {
    pub const ALL: [Self; 5] = [Self::Cpu, Self::Vulkan, Self::Cuda, Self::Rocm, Self::Metal];

    /// The CMake switches that must both be on: stable-diffusion.cpp's, then ggml's.
    pub fn switches(self) -> &'static [&'static str] {
        match self {
            Self::Cpu => &[],
            Self::Vulkan => &["SD_VULKAN", "GGML_VULKAN"],
            Self::Cuda => &["SD_CUDA", "GGML_CUDA"],
            Self::Rocm => &["SD_HIPBLAS", "GGML_HIP"],
            Self::Metal => &["SD_METAL", "GGML_METAL"],
        }
    }

    /// ggml's CMake target, which is also the stem of the plugin's file.
    pub fn ggml_target(self) -> &'static str {
        match self {
            Self::Cpu => "ggml-cpu",
            Self::Vulkan => "ggml-vulkan",
            Self::Cuda => "ggml-cuda",
            Self::Rocm => "ggml-hip",
            Self::Metal => "ggml-metal",
        }
    }

    pub fn compiles_per_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Rocm)
    }
}

/// Shows each value as it is written in `targets.toml`.
macro_rules! display_as_serialized {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

display_as_serialized!(Os, Arch, Backend);
