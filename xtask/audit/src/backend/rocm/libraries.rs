//! ROCm's shared libraries: their names, their place in a bundle and their licences.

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
    licences: LICENCES,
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
        optional_for: Some("find no GPU under WSL"),
    },
];

#[rustfmt::skip]
const LICENCES: &[(&str, &str, &str)] = &[
    ("amdhip64", "hip", "MIT"),
    ("hsa-runtime64", "rocr", "NCSA"),
    ("amd_comgr", "amd_comgr", "Apache-2.0 WITH LLVM-exception"),
    ("rocprofiler-register", "rocprofiler-register", "MIT"),
    ("roctx64", "roctracer", "MIT"),
    ("rocblas", "rocblas", "MIT AND BSD-3-Clause"),
    ("hipblaslt", "hipblaslt", "MIT"),
    ("hipblas", "hipblas", "MIT"),
    ("rocsolver", "rocsolver", "BSD-2-Clause AND BSD-3-Clause"),
    ("rocsparse", "rocsparse", "MIT"),
    ("rocroller", "rocroller", "MIT"),
    ("rocm_kpack", "rocm_kpack", "MIT"),
    ("llvm", "llvm", "Apache-2.0 WITH LLVM-exception"),
    ("clang-cpp", "llvm", "Apache-2.0 WITH LLVM-exception"),
    ("rocm_sysdeps_zstd", "zstd", "BSD-3-Clause"),
    ("rocm_sysdeps_z", "zlib", "Zlib"),
    ("rocm_sysdeps_bz2", "bzip2", "bzip2-1.0.6"),
    ("rocm_sysdeps_liblzma", "xz", "0BSD"),
    ("rocm_sysdeps_drm", "libdrm", "MIT"),
    ("rocm_sysdeps_elf", "elfutils", "LGPL-3.0-or-later OR GPL-2.0-or-later"),
    ("rocm_sysdeps_numa", "numactl", "LGPL-2.1-only"),
];
