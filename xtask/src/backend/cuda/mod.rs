//! Builds with NVIDIA's CUDA toolkit.

mod compiler;
mod install;
mod prune;

use super::{Installer, SdkKind, SdkPaths};
use crate::model::{Invocation, Promise};

pub const SDK: SdkKind = SdkKind {
    title: "CUDA",
    program: "nvcc",
    parts_of_program: &["{cudafe++,fatbinary,ptxas}*", "../nvvm/bin/cicc*"],
    compiler_folder: |_, _| Ok(None),
    configure,
    cache_entries: &["CUDA_cudart_LIBRARY", "CUDA_cublas_LIBRARY"],
    installer: Some(Installer {
        index: |_| "https://developer.download.nvidia.com/compute/cuda/redist",
        packages: install::packages,
        sdk: install::sdk,
        oldest_python: None,
    }),
    packages: None,
    nested_build: None,
    gpu_compiler: Some(compiler::NVCC),
    kernel_files: None,
};

fn configure(
    invocation: &mut Invocation,
    promise: &Promise,
    &SdkPaths { root, .. }: &SdkPaths<'_>,
) {
    invocation
        .define("CMAKE_CUDA_COMPILER", format!("{root}/bin/{}", promise.os.executable("nvcc")));
    invocation.export("CUDAToolkit_ROOT", root);
}
