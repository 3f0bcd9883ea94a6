//! Builds with TheRock's wheels, or with an installed ROCm.

mod cmake;
mod compiler;
mod index;
mod install;
mod kernel_files;

use super::{Installer, SdkKind};

pub const SDK: SdkKind = SdkKind {
    title: "ROCm",
    program: "hipconfig",
    parts_of_program: &[],
    compiler_folder: cmake::clang_folder,
    configure: cmake::configure,
    cache_entries: &["hip_DIR", "hipblas_DIR", "rocblas_DIR"],
    installer: Some(Installer {
        index: index::of_version,
        packages: install::packages,
        sdk: install::sdk,
        oldest_python: Some(install::OLDEST_PYTHON),
    }),
    packages: None,
    nested_build: None,
    gpu_compiler: Some(compiler::HIP_CLANG),
    kernel_files: Some(kernel_files::files_of),
};
