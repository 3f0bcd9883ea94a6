//! Which AMD targets a ROCm release can compile, and on which cards that code runs.

use crate::backend::ShippedFile;
use crate::backend::targets::{Fit, GpuCode, Targets, Units, known_gpu};
use crate::binary::hip;
use crate::model::tree::library_stem;
use crate::model::{Gfx, Os, Version};

/// The release whose device wheels the list of cards describes.
const KNOWN_RELEASE: &str = "7.14";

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
    // A later release has targets that are unknown here. Installing it checks each device wheel.
    let is_later = Version::release_of(version) > KNOWN_RELEASE.parse().ok();
    if is_later || known_gpu(gfx)?.systems.contains(&os) {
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
