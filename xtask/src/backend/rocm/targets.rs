//! Which AMD targets a ROCm release can compile, and on which cards that code runs.

use crate::backend::ShippedFile;
use crate::backend::targets::{Fit, GpuCode, Targets, Units, known_gpu};
use crate::binary::hip;
use crate::model::tree::library_stem;
use crate::model::{Gfx, Os, Version};

/// The list of cards describes the device wheels of this release, and 7.13 has the same ones.
const LISTED_RELEASE: [u32; 2] = [7, 14];
/// The one that upstream builds with, and the device wheels that it adds.
const NEWEST_KNOWN_RELEASE: [u32; 2] = [10, 1];
const ADDED: &[(&str, Os)] =
    &[("gfx90c", Os::Linux), ("gfx90c", Os::Windows), ("gfx1250", Os::Linux)];

pub const TARGETS: Targets = Targets {
    example: "gfx1100",
    variable: "GPU_TARGETS",
    other_variables: &["AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES"],
    list: |targets| Gfx::join(targets, ";"),
    language: |os| (os == Os::Linux).then_some("HIP"),
    check,
    compiled: |targets| GpuCode {
        native: targets.iter().map(Gfx::to_string).collect(),
        ..GpuCode::default()
    },
    fit,
    read,
    unit_name: "offload bundles",
    has_vendor_code: |_| false,
    is_called_on,
    pruner: None,
};

/// AMD's code never runs on another target, however close.
fn fit(code: &GpuCode, gfx: &Gfx) -> Option<Fit> {
    code.native.iter().any(|built| hip::runs_on(built, &gfx.to_string())).then_some(Fit::Native)
}

fn read<'a>(file: &ShippedFile<'a>) -> Option<Units<'a>> {
    let bundles = hip::bundles(&file.image[file.binary.sections.hip.clone()?]);
    Some(Box::new(bundles.map(|native| Ok(GpuCode { native: native?, ..GpuCode::default() }))))
}

/// rocBLAS always links hipBLASLt, but on most cards never calls it.
pub fn is_called_on(library: &str, gfx: &Gfx) -> bool {
    library_stem(library) != "hipblaslt" || gfx.uses_hipblaslt_by_default()
}

fn check(gfx: &Gfx, os: Os, version: &str) -> Result<(), String> {
    let release = Version::release_of(version);
    let exists = if release <= Some(Version::new(&LISTED_RELEASE)) {
        known_gpu(gfx)?.systems.contains(&os)
    } else if let Some(gpu) = gfx.gpu()
        && release == Some(Version::new(&NEWEST_KNOWN_RELEASE))
    {
        gpu.systems.contains(&os) || ADDED.contains(&(gpu.target, os))
    } else {
        // The release or the target is unknown here, so the index decides.
        true
    };
    if exists {
        return Ok(());
    }
    Err(format!("ROCm {version} has no {gfx} device wheel for {os}; remove it from this leg"))
}

impl Gfx {
    /// Whether TheRock builds hipBLASLt kernels for it: CDNA, and RDNA 3 onwards.
    pub fn has_hipblaslt_kernels(&self) -> bool {
        let families = ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"];
        matches!(self, Self::Amd(name) if families.iter().any(|family| name.starts_with(family)))
    }

    /// Whether rocBLAS hands its work to hipBLASLt without being asked to.
    pub fn uses_hipblaslt_by_default(&self) -> bool {
        let families = ["gfx942", "gfx95", "gfx117", "gfx12"];
        matches!(self, Self::Amd(name) if families.iter().any(|family| name.starts_with(family)))
    }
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
