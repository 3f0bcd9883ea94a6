//! AMD's GPUs, through HIP and the ROCm libraries.

mod cmake;
mod gpus;
mod index;
mod install;
mod kernel_data;
mod libraries;
mod targets;

pub use self::gpus::gpus_in_topology;
use super::{Description, Devices, Evidence, Ggml, Installer, SdkKind};
use crate::model::{Backend, Os, Toolchain};

pub const DESCRIPTION: Description = Description {
    backend: Backend::Rocm,
    systems: &[Os::Linux, Os::Windows],
    name_words: &["rocm", "hip"],
    // ggml compiles its CUDA sources as HIP, so some of CUDA's names apply.
    ggml: Ggml {
        switch: Some("GGML_HIP"),
        target: "ggml-hip",
        define: Some("GGML_USE_CUDA"),
        source_file: Some("ggml-cuda.cu"),
        nested_build: None,
    },
    evidence: Evidence {
        name: "HIP kernels",
        is_in: |file| file.binary.sections.hip.is_some() || file.binary.kpack.is_some(),
        check: |_, _| None,
    },
    libraries: libraries::LIBRARIES,
    devices: Devices {
        kind: "AMD",
        driver: |os| {
            Some(if os == Os::Linux { "the amdgpu kernel driver" } else { "AMD's driver" })
        },
        names: &["ROCm"],
        log_line: Some(["  Device {}: ", ","]),
        variables: &[
            "GPU_DEVICE_ORDINAL",
            "HIP_VISIBLE_DEVICES",
            "HSA_OVERRIDE_GFX_VERSION",
            "ROCR_VISIBLE_DEVICES",
        ],
        hidden_by: Some(("HIP_VISIBLE_DEVICES", "-1")),
        find: gpus::find,
    },
    sdk: Some(SdkKind {
        title: "ROCm",
        program: "hipconfig",
        compiler_folder: cmake::clang_folder,
        configure: cmake::configure,
        cache_entries: &["hip_DIR", "hipblas_DIR", "rocblas_DIR"],
        installer: Some(Installer {
            index: index::of_version,
            toolchain: Toolchain::Rocm,
            packages: install::packages,
            sdk: install::sdk,
            oldest_python: Some(install::OLDEST_PYTHON),
        }),
        packages: None,
    }),
    targets: Some(targets::TARGETS),
};
