//! How each compute backend is built: its SDK, its installer and what it tells CMake.
//!
//! What a backend leaves in a bundle is in the auditor's [`Description`].

mod compiler;
mod cuda;
mod rocm;
mod sdk;
mod sycl;
mod vulkan;

pub use ggml_audit::backend::{
    ALL, Card, Description, Fit, GPUS, Gpu, GpuCode, gpu_backends, processor_of,
};

pub use self::compiler::{GpuCompiler, Pruner};
pub use self::sdk::{DataFile, Installer, Packages, Sdk, SdkKind, SdkPaths};
pub use self::vulkan::lacking_extensions;
use crate::model::{Backend, Leg, Os};

impl SdkKind {
    pub fn of(backend: Backend) -> Option<&'static Self> {
        match backend {
            Backend::Cpu | Backend::Metal => None,
            Backend::Vulkan => Some(&vulkan::SDK),
            Backend::Cuda => Some(&cuda::SDK),
            Backend::Rocm => Some(&rocm::SDK),
            Backend::Sycl => Some(&sycl::SDK),
        }
    }
}

/// The system and backend whose GPU runtime a release's asset of this name holds, if it is one.
pub fn of_runtime_download(name: &str) -> Option<(Os, Backend)> {
    // Upstream ships the runtime of its Windows CUDA bundle as a second download.
    name.to_lowercase().starts_with("cudart").then_some((Os::Windows, Backend::Cuda))
}

impl Leg {
    /// Whether it is built with an SDK, be that the configured one or one that the user installed.
    pub(crate) fn has_sdk(&self) -> bool {
        self.toolchain.is_some()
            || SdkKind::of(self.promise.backend).is_some_and(SdkKind::is_required)
    }
}
