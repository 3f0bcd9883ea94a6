//! What each compute backend leaves in a bundle, and what it needs of the user's machine.
//!
//! Each backend fills in one [`Description`], which the gate and the probe read.

mod cards;
mod cpu;
pub mod cuda;
mod description;
mod driver;
mod metal;
pub mod rocm;
mod shipped;
mod sycl;
mod targets;
mod vulkan;

pub use self::cards::{Card, GPUS, Gpu, processor_of};
pub use self::description::{
    DataFiles, Description, Devices, Dlopened, Evidence, Ggml, Layout, Libraries, StaticRuntime,
};
pub use self::driver::{Driver, FoundGpu};
pub use self::shipped::{Shipped, ShippedFile};
pub use self::targets::{Fit, GpuCode, Targets};
use crate::model::{Backend, Promise, Runtime, Version};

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
    pub fn description(self) -> &'static Description {
        ALL.iter().find(|known| known.backend == self).expect("every backend is listed in `ALL`")
    }

    pub fn targets(self) -> Option<&'static Targets> {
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

impl Promise {
    /// The CMake options that must all be on for a backend: the project's own, then ggml's.
    pub fn switches(&self, backend: Backend) -> Vec<&str> {
        let own = self.project.switches.get(&backend).map(String::as_str);
        own.into_iter().chain(backend.description().ggml.switch).collect()
    }

    /// What a user's machine must have, in words. `toolkit` is the version of the SDK, and `fit` is
    /// how the code runs on the user's card.
    pub fn host_needs(&self, toolkit: Option<&Version>, fit: Option<Fit>) -> String {
        let limits = self.floor.limits().into_iter().take(2);
        let mut needs: Vec<String> =
            limits.map(|(name, limit)| format!("{name} {limit}+")).collect();
        needs.extend(match toolkit {
            Some(toolkit) if self.backend == Backend::Cuda => {
                Some(cuda::lowest_driver(toolkit, fit).1)
            }
            _ => (self.backend.description().devices.driver)(self.os).map(str::to_owned),
        });
        if self.runtime == Runtime::Host {
            let major = toolkit.map(|version| format!(" {}", version.major())).unwrap_or_default();
            needs.push(format!("an installed {}{major} runtime", self.backend));
        }
        needs.join(", ")
    }
}
