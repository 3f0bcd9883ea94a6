//! NVIDIA's GPUs.

mod targets;

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

pub use self::targets::{TARGETS, capabilities, ptx_target};
use super::{Description, Devices, Evidence, FoundGpu, Ggml, Libraries, StaticRuntime};
use crate::host::process;
use crate::model::{Backend, Os};

/// Where the toolkit keeps a `libcuda.so` that serves for linking, and finds no device.
pub const STUB_FOLDER: &str = "stubs";
const LICENCE: &str = "LicenseRef-NVIDIA-CUDA-EULA";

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
        licences: &[("cudart", "cuda_cudart", LICENCE), ("cublas", "libcublas", LICENCE)],
        // On Windows, CUDA 13 links cudart in.
        static_runtime: Some(StaticRuntime {
            stem: "cudart",
            driver: |os| if os == Os::Windows { "nvcuda.dll" } else { "libcuda.so.1" },
        }),
        ..Libraries::NONE
    },
    data_files: None,
    devices: Devices {
        kind: "NVIDIA",
        driver: |_| Some("an NVIDIA driver for that CUDA version"),
        names: &["CUDA"],
        log_line: Some(["  Device {}: ", ","]),
        variables: &["CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "__NV_"],
        hidden_by: Some(("CUDA_VISIBLE_DEVICES", "-1")),
        find: find_gpus,
    },
    targets: Some(targets::TARGETS),
};

fn find_gpus() -> Result<Vec<FoundGpu>> {
    // nvidia-smi comes with the driver, so a machine without that program has no usable NVIDIA GPU.
    let Ok(program) = which::which("nvidia-smi") else { return Ok(Vec::new()) };
    let mut command = Command::new(program);
    command.args(["--query-gpu=name,compute_cap", "--format=csv,noheader"]);
    let listing = process::capture(command, Some(Duration::from_secs(20)))?.stdout;
    let gpus = listing.lines().filter_map(|line| {
        let (name, capability) = line.rsplit_once(',')?;
        Some(FoundGpu { name: name.to_owned(), gfx: capability.parse().ok()? })
    });
    Ok(gpus.collect())
}
