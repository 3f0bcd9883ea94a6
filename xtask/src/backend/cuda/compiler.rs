//! Which targets a CUDA toolkit can compile, and how CMake is told them.

use ggml_audit::backend::cuda::{TARGETS, capabilities, ptx_target};

use crate::backend::compiler::{GpuCompiler, known_gpu};
use crate::model::{Gfx, Os, Version};

pub const NVCC: GpuCompiler = GpuCompiler {
    example: "sm_89",
    variable: TARGETS.variable,
    other_variables: &[],
    list,
    language: |_| Some("CUDA"),
    check,
    pruner: Some(super::prune::NVPRUNE),
};

fn list(targets: &[Gfx]) -> String {
    let words = capabilities(targets).map(|capability| {
        let suffix = if Some(capability) == ptx_target(targets) { "" } else { "-real" };
        format!("{capability}{suffix}")
    });
    words.collect::<Vec<_>>().join(";")
}

fn check(gfx: &Gfx, os: Os, version: &str) -> Result<(), String> {
    let release = Version::release_of(version);
    let is_before = |major, minor| release < Some(Version::new(&[major, minor]));
    let is_supported = known_gpu(gfx)?.systems.contains(&os)
        && match gfx {
            Gfx::Nvidia(..75) => is_before(13, 0),
            Gfx::Nvidia(100 | 120) => !is_before(12, 8),
            Gfx::Nvidia(103 | 121) => !is_before(12, 9),
            _ => true,
        };
    if is_supported {
        return Ok(());
    }
    let remedy = "remove it from this leg, or use another toolkit";
    Err(format!("CUDA {version} cannot compile {gfx} on {os}; {remedy}"))
}
