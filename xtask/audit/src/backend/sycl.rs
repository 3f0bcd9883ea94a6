//! Intel's GPUs, through oneAPI.

use super::{Description, Devices, Evidence, Ggml, Libraries};
use crate::model::{Backend, Os};

pub const DESCRIPTION: Description = Description {
    backend: Backend::Sycl,
    systems: &[Os::Linux, Os::Windows],
    name_words: &["sycl"],
    ggml: Ggml {
        switch: Some("GGML_SYCL"),
        target: "ggml-sycl",
        define: Some("GGML_USE_SYCL"),
        source_file: Some("ggml-sycl.cpp"),
    },
    evidence: Evidence {
        name: "SYCL kernels",
        // The compiler lists a file's device images in a section of this name.
        is_in: |file| file.links("sycl") && file.contains(".tgtimg"),
        check: |_, _| None,
    },
    libraries: Libraries {
        drivers: &[("opencl", "cl"), ("ze_loader", "ze")],
        driver_parts: &["libze_intel_", "libigdrcl."],
        runtime: RUNTIME,
        // The compiler's maths libraries also replace many of the C library's functions.
        runtime_symbol_prefixes: &[""],
        ..Libraries::NONE
    },
    data_files: None,
    devices: Devices {
        kind: "Intel",
        driver: |_| Some("Intel's GPU driver"),
        names: &["SYCL"],
        ..Devices::NONE
    },
    targets: None,
};

#[rustfmt::skip]
const RUNTIME: &[&str] = &[
    "dnnl", "imf", "intlc", "iomp5", "irng", "mkl_", "svml", "sycl", "tbb", "umf", "ur_",
];
