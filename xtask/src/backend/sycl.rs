//! Intel's GPUs, through oneAPI. The user installs that SDK, and passes its compiler's folder,
//! such as `compiler/latest`, as `--sdk`.

use super::{Description, Devices, Evidence, Ggml, Libraries, SdkKind, SdkPaths};
use crate::model::{Backend, Invocation, Os, Promise};

pub const DESCRIPTION: Description = Description {
    backend: Backend::Sycl,
    systems: &[Os::Linux, Os::Windows],
    name_words: &["sycl"],
    ggml: Ggml {
        switch: Some("GGML_SYCL"),
        target: "ggml-sycl",
        define: Some("GGML_USE_SYCL"),
        source_file: Some("ggml-sycl.cpp"),
        nested_build: None,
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
    devices: Devices {
        kind: "Intel",
        driver: |_| Some("Intel's GPU driver"),
        names: &["SYCL"],
        variables: &["OCL_ICD_", "ONEAPI_DEVICE_SELECTOR", "ZE_", "ZES_"],
        ..Devices::NONE
    },
    sdk: Some(SdkKind {
        title: "oneAPI",
        program: "icx",
        compiler_folder: |_, _| Ok(None),
        configure,
        cache_entries: &["IntelSYCL_DIR"],
        installer: None,
        packages: None,
    }),
    targets: None,
};

#[rustfmt::skip]
const RUNTIME: &[&str] = &[
    "dnnl", "imf", "intlc", "iomp5", "irng", "mkl_", "svml", "sycl", "tbb", "umf", "ur_",
];

fn configure(
    invocation: &mut Invocation,
    promise: &Promise,
    &SdkPaths { root, .. }: &SdkPaths<'_>,
) {
    let compiler = |name| format!("{root}/bin/{}", promise.os.executable(name));
    invocation.define("CMAKE_C_COMPILER", compiler("icx"));
    invocation.define(
        "CMAKE_CXX_COMPILER",
        compiler(if promise.os == Os::Windows { "icx" } else { "icpx" }),
    );
    invocation.export("CMAKE_PREFIX_PATH", root);
    // oneMKL and the other parts are installed beside the compiler.
    invocation.export("ONEAPI_ROOT", format!("{root}/../.."));
    invocation.export("MKL_ROOT", format!("{root}/../../mkl/latest"));
    invocation.export("TBB_ROOT", format!("{root}/../../tbb/latest"));
}
