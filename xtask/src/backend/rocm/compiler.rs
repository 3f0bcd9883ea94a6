//! Which targets a ROCm release can compile, and how CMake is told them.

use ggml_audit::backend::rocm::TARGETS;

use crate::backend::compiler::{GpuCompiler, known_gpu};
use crate::model::{Gfx, Os, Version};

/// The list of cards has every target up to this release.
const LISTED_RELEASE: [u32; 2] = [7, 14];
/// Up to this release, the list of cards is right about the systems of each target.
const NEWEST_KNOWN_RELEASE: [u32; 2] = [10, 1];

pub const HIP_CLANG: GpuCompiler = GpuCompiler {
    example: "gfx1100",
    variable: TARGETS.variable,
    other_variables: &["AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES"],
    list: |targets| Gfx::join(targets, ";"),
    language: |os| (os == Os::Linux).then_some("HIP"),
    check,
    pruner: None,
};

fn check(gfx: &Gfx, os: Os, version: &str) -> Result<(), String> {
    let is_after = |release: [u32; 2]| Version::release_of(version) > Some(Version::new(&release));
    let is_new_target = is_after(LISTED_RELEASE) && gfx.gpu().is_none();
    // The index decides about a release or a target that is unknown here.
    if is_after(NEWEST_KNOWN_RELEASE) || is_new_target || known_gpu(gfx)?.systems.contains(&os) {
        return Ok(());
    }
    Err(format!("ROCm {version} has no {gfx} device wheel for {os}; remove it from this leg"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_has_its_targets() {
        let has = |version, gfx: &str| {
            [Os::Linux, Os::Windows].map(|os| check(&gfx.parse().unwrap(), os, version).is_ok())
        };
        for version in ["7.13.0", "7.14.0", "7.14.1", "10.1.0"] {
            assert_eq!(has(version, "gfx1201"), [true, true]);
            assert_eq!(has(version, "gfx942"), [true, false]);
            assert_eq!(has(version, "gfx1250"), [true, false]);
        }
        assert_eq!(has("10.2.0", "gfx942"), [true, true]);
    }
}
