//! ROCm's shared libraries: their names, and their place in a bundle.

use crate::backend::{Dlopened, Layout, Libraries};
use crate::model::Os;

pub const LINUX_COMGR: &str = "libamd_comgr.so.3";

pub const LIBRARIES: Libraries = Libraries {
    drivers: &[("dxcore", "D3DKMT")],
    driver_parts: &[],
    runtime: RUNTIME,
    runtime_symbol_prefixes: &["hip", "__hip", "roc", "hsa_", "amd_"],
    dlopened: DLOPENED,
    beside_programs: &["amdhip64", "amd_comgr", "rocm_kpack"],
    static_runtime: None,
    layout,
};

/// The libraries look for `../.kpack`, so they sit one folder down. On Windows the programs must
/// be in that folder too, or the driver's older copies in System32 would be loaded instead.
pub fn layout(os: Os) -> Layout {
    match os {
        Os::Windows => Layout { programs: "bin/", runtime: "bin/" },
        Os::Linux | Os::Macos => Layout { programs: "", runtime: "lib/" },
    }
}

#[rustfmt::skip]
const RUNTIME: &[&str] = &[
    "amd_comgr", "amdhip64", "hipblas", "hipdnn", "hipfft", "hiprand", "hiprtc", "hipsolver",
    "hipsparse", "hsa-", "hsakmt", "miopen", "origami", "rccl", "rocblas", "rocdxg", "rocfft",
    "rocm-", "rocm_", "rocprofiler-", "rocrand", "rocroller", "rocsolver", "rocsparse", "roctx",
    "tensilelite",
];

const DLOPENED: &[Dlopened] = &[
    // Without comgr, HIP starts and finds no device.
    Dlopened {
        os: Os::Linux,
        opener: "libamdhip64.so",
        name: LINUX_COMGR,
        any_version: "libamd_comgr.so.",
        optional_for: None,
    },
    Dlopened {
        os: Os::Windows,
        opener: "amdhip64",
        name: "amd_comgr.dll",
        any_version: "amd_comgr",
        optional_for: None,
    },
    Dlopened {
        os: Os::Linux,
        opener: "libhsa-runtime64.so",
        name: "librocdxg.so",
        any_version: "librocdxg.so",
        optional_for: Some("AMD GPUs under WSL"),
    },
];
