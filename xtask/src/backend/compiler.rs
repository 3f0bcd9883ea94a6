//! How a backend that compiles separate code for each kind of GPU is told which code to make.

use anyhow::Result;

use super::{GPUS, Gpu, GpuCode, SdkKind};
use crate::host::usage::suggest;
use crate::model::{Backend, Gfx, Os};

pub struct GpuCompiler {
    /// One target, for messages.
    pub example: &'static str,
    /// The CMake variable that lists the targets.
    pub variable: &'static str,
    /// Other variables that would do the same, and so may not be set.
    pub other_variables: &'static [&'static str],
    /// The value of `variable`.
    pub list: fn(&[Gfx]) -> String,
    /// The CMake language of the kernels, unless they are compiled as C++.
    pub language: fn(Os) -> Option<&'static str>,
    /// Says why this version of the SDK cannot compile a target on that system, if it cannot.
    pub check: fn(&Gfx, Os, &str) -> Result<(), String>,
    /// Without one, a profile has the leg's own binaries, and only less of the vendor's data.
    pub pruner: Option<Pruner>,
}

impl GpuCompiler {
    pub fn of(backend: Backend) -> Option<&'static Self> {
        SdkKind::of(backend)?.gpu_compiler.as_ref()
    }
}

/// The SDK's program that takes GPU code out of an object file.
pub struct Pruner {
    pub program: &'static str,
    /// Its arguments to keep only this code of an object. An object without kernels gets none.
    pub arguments: fn(&[u8], &GpuCode) -> Result<Vec<String>>,
}

pub(super) fn known_gpu(gfx: &Gfx) -> Result<&'static Gpu, String> {
    let remedy = || suggest(&gfx.to_string(), GPUS.iter().map(|gpu| &gpu.target));
    gfx.gpu().ok_or_else(|| format!("there is no {gfx}; {}", remedy()))
}
