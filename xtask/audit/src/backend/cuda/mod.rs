//! NVIDIA's GPUs.

mod driver;
mod targets;

pub use self::driver::lowest_driver;
pub use self::targets::{TARGETS, capabilities, ptx_target};
use super::{Description, Devices, Evidence, Ggml, Libraries, StaticRuntime};
use crate::model::{Backend, Os};

/// Where the toolkit keeps a `libcuda.so` that serves for linking, and finds no device.
pub const STUB_FOLDER: &str = "stubs";

pub const DESCRIPTION: Description = Description {
    backend: Backend::Cuda,
    systems: &[Os::Linux, Os::Windows],
    name_words: &["cuda", "cu", "cublas"],
    ggml: Ggml {
        switch: Some("GGML_CUDA"),
        target: "ggml-cuda",
        define: Some("GGML_USE_CUDA"),
        source_file: Some("ggml-cuda.cu"),
    },
    evidence: Evidence {
        name: "CUDA kernels",
        is_in: |file| file.binary.sections.cuda.is_some(),
        check: |_, _| None,
    },
    libraries: Libraries {
        drivers: &[("cuda", "cu"), ("nvcuda", "cu"), ("nvidia-ml", "nvml"), ("nvml", "nvml")],
        driver_parts: &["libnvidia-", "_nvidia.so", "libcudadebugger."],
        runtime: &["cublas", "cudart", "nvjitlink", "nvrtc"],
        runtime_symbol_prefixes: &["cu", "__cuda", "nv"],
        // On Windows, CUDA 13 links cudart in.
        static_runtime: Some(StaticRuntime { stem: "cudart", driver: driver::library }),
        ..Libraries::NONE
    },
    data_files: None,
    devices: Devices {
        kind: "NVIDIA",
        driver: |_| Some("an NVIDIA driver for that CUDA version"),
        names: &["CUDA"],
        log_line: Some(["  Device {}: ", ","]),
        hidden_by: Some(("CUDA_VISIBLE_DEVICES", "-1")),
        ask: driver::ask,
        causes: include_str!("causes.toml"),
    },
    targets: Some(targets::TARGETS),
};
