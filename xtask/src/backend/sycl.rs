//! Intel's oneAPI. The user installs it, and passes its compiler's folder, such as
//! `compiler/latest`, as `--sdk`.

use super::{SdkKind, SdkPaths};
use crate::model::{Invocation, Os, Promise};

pub const SDK: SdkKind = SdkKind {
    title: "oneAPI",
    program: "icx",
    parts_of_program: &[],
    compiler_folder: |_, _| Ok(None),
    configure,
    cache_entries: &["IntelSYCL_DIR"],
    installer: None,
    packages: None,
    nested_build: None,
    gpu_compiler: None,
    kernel_files: None,
};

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
