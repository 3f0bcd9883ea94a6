//! AMD's GPUs, through HIP and the ROCm libraries.

mod driver;
mod kernel_data;
mod libraries;
mod targets;

pub use self::driver::read_topology;
pub use self::libraries::{LINUX_COMGR, layout};
pub use self::targets::{TARGETS, is_called_on};
use super::{DataFiles, Description, Devices, Evidence, Ggml};
use crate::model::{Backend, Os};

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
    },
    evidence: Evidence {
        name: "HIP kernels",
        is_in: |file| file.binary.sections.hip.is_some() || file.binary.kpack.is_some(),
        check: |_, _| None,
    },
    libraries: libraries::LIBRARIES,
    data_files: Some(DataFiles { is_one: kernel_data::is_data_file, check: kernel_data::check }),
    devices: Devices {
        kind: "AMD",
        driver: |os| {
            Some(if os == Os::Linux { "the amdgpu kernel driver" } else { "AMD's driver" })
        },
        names: &["ROCm"],
        log_line: Some(["  Device {}: ", ","]),
        hidden_by: Some(("HIP_VISIBLE_DEVICES", "-1")),
        ask: driver::ask,
        causes: include_str!("causes.toml"),
    },
    targets: Some(targets::TARGETS),
};
