//! Which targets a ROCm release can compile, and how CMake is told them.

use ggml_audit::backend::rocm::TARGETS;

use crate::backend::compiler::{GpuCompiler, known_gpu};
use crate::model::{Gfx, Os, Version};

/// The list of cards describes the device wheels of this release, and 7.13 has the same ones.
const LISTED_RELEASE: [u32; 2] = [7, 14];
/// The one that upstream builds with, and the device wheels that it adds.
const NEWEST_KNOWN_RELEASE: [u32; 2] = [10, 1];
const ADDED: &[(&str, Os)] =
    &[("gfx90c", Os::Linux), ("gfx90c", Os::Windows), ("gfx1250", Os::Linux)];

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
    let release = Version::release_of(version);
    let exists = if release <= Some(Version::new(&LISTED_RELEASE)) {
        known_gpu(gfx)?.systems.contains(&os)
    } else if let Some(gpu) = gfx.gpu()
        && release == Some(Version::new(&NEWEST_KNOWN_RELEASE))
    {
        gpu.systems.contains(&os) || ADDED.contains(&(&gpu.target, os))
    } else {
        // The release or the target is unknown here, so the index decides.
        true
    };
    if exists {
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
            assert_eq!(has(version, "gfx90c"), [version == "10.1.0"; 2]);
        }
        assert_eq!(has("10.2.0", "gfx942"), [true, true]);
    }
}
