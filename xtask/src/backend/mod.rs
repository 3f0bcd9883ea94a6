//! Everything that differs from one compute backend to the next.
//!
//! Each backend fills in one [`Description`]. The build, the gate and the release read that, and
//! never ask which backend they are working on.

mod cpu;
mod cuda;
mod description;
mod metal;
mod rocm;
mod sdk;
mod shipped;
mod sycl;
mod targets;
mod vulkan;

pub use self::description::{
    DataFile, Description, Devices, Dlopened, Evidence, Ggml, KernelData, Layout, Libraries,
    StaticRuntime,
};
pub use self::rocm::gpus_in_topology;
pub use self::sdk::{Installer, Packages, Sdk, SdkKind, SdkPaths};
pub use self::shipped::{Fault, Shipped, ShippedFile};
pub use self::targets::{Fit, FoundGpu, GpuCode, Pruner, Targets};
use crate::model::{Backend, Leg, Promise, Runtime};

pub const ALL: &[&Description] = &[
    &cpu::DESCRIPTION,
    &vulkan::DESCRIPTION,
    &cuda::DESCRIPTION,
    &rocm::DESCRIPTION,
    &metal::DESCRIPTION,
    &sycl::DESCRIPTION,
];

/// Every backend but the CPU.
pub fn gpu_backends() -> impl Iterator<Item = &'static Description> {
    ALL.iter().copied().filter(|description| description.backend != Backend::Cpu)
}

impl Backend {
    pub(crate) fn description(self) -> &'static Description {
        ALL.iter().find(|it| it.backend == self).expect("every backend is listed in `ALL`")
    }

    pub(crate) fn sdk(self) -> Option<&'static SdkKind> {
        self.description().sdk.as_ref()
    }

    pub(crate) fn targets(self) -> Option<&'static Targets> {
        self.description().targets.as_ref()
    }

    /// ggml's CMake target, which is also the stem of the plugin's file.
    pub fn ggml_target(self) -> &'static str {
        self.description().ggml.target
    }

    pub fn compiles_per_gpu(self) -> bool {
        self.targets().is_some()
    }
}

impl Leg {
    /// Whether it is built with an SDK, be that the pinned one or one that the user installed.
    pub(crate) fn has_sdk(&self) -> bool {
        self.toolchain.pin().is_some()
            || self.promise.backend.sdk().is_some_and(SdkKind::is_required)
    }
}

impl Promise {
    /// The CMake options that must all be on for a backend: the project's own, then ggml's.
    pub(crate) fn switches(&self, backend: Backend) -> Vec<&str> {
        let own = self.project.switches.get(&backend).map(String::as_str);
        own.into_iter().chain(backend.description().ggml.switch).collect()
    }

    /// What a user's machine must have, in words.
    pub fn host_needs(&self) -> String {
        let description = self.backend.description();
        let limits = self.floor.limits().into_iter().take(2);
        let mut needs: Vec<String> =
            limits.map(|(name, limit)| format!("{name} {limit}+")).collect();
        needs.extend((description.devices.driver)(self.os).map(str::to_owned));
        if self.runtime == Runtime::Host {
            needs.push(format!("its own {} runtime", self.backend));
        }
        needs.join(", ")
    }
}
