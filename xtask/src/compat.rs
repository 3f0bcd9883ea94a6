//! The paths under which this crate's items were first released. Nothing in the crate uses them.

use crate::binary::cuda::FatBinary;
use crate::model::{Backend, Gfx, Product};

pub mod assemble {
    pub use crate::formats::assembled::{check as check_seal, write as seal};
    pub use crate::formats::{
        AbsentLeg, Asset, CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, METADATA_FILES, Manifest,
        NOTES_FILE, SBOM_FILE,
    };
    pub use crate::release::assemble::assemble;
}

pub mod gate {
    pub use crate::audit::gate::{Expected, Finding, Report, Rule, audit, audit_among};
}

pub mod leg {
    pub use crate::model::{
        ASSET_LIMIT, Arch, Backend, Cache, Ci, CpuBaseline, Fix, Floor, GPUS, Gfx, Gpu, Leg, Os,
        Product, Promise, Repository, Runtime, Scope, SdkPin, Severity, StringRule, Tag, Toolchain,
        Version, is_plain,
    };
}

pub mod pack {
    pub use crate::build::pack::{
        Member, Packed, folder as zip_folder, folder_on as zip_folder_on,
    };
}

pub mod plan {
    pub use crate::build::plan::{Conditions as Circumstances, script};
    pub use crate::model::Invocation;
    pub use crate::release::matrix;
}

pub mod record {
    pub use crate::formats::{
        BundleRecord, BundledFile, Component, ProbeRecord, Receipt, SCHEMA, Stamp,
    };
}

pub mod source {
    pub use crate::build::source::{OUTPUTS, Source, obtain};
}

pub mod toolchain {
    pub use crate::backend::Sdk;
    pub use crate::build::toolchain::{
        BuildTools, Compiler, CompilerKind, Environment, Tools, VisualStudio, downloads,
    };
    use crate::build::toolchain::{Extent, Store, pinned_sdk};

    /// It is given no configuration, and so knows of no lock.
    pub fn install_sdk(
        workspace: &crate::host::Workspace,
        leg: &crate::model::Leg,
    ) -> anyhow::Result<Option<Sdk>> {
        pinned_sdk(&mut Store::without_lock(workspace), leg, Extent::Whole)
    }

    pub mod doctor {
        pub use crate::backend::{FoundGpu, gpus_in_topology as amd_gpus};
        pub use crate::build::toolchain::doctor::{Need, State, gpus, needs};
    }
}

pub mod workspace {
    pub use crate::host::workspace::Workspace;
}

/// Re-exported by `host::files`.
pub(crate) mod in_files {
    pub fn entries(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
        crate::host::files::list(folder).unwrap_or_default()
    }
}

/// Re-exported by `host`.
pub(crate) mod in_host {
    pub mod mistake {
        pub use crate::host::usage::{UsageError as Mistake, suggest};
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! mistake {
    ($($format:tt)*) => {
        anyhow::Error::new($crate::host::mistake::Mistake(format!($($format)*)))
    };
}

impl Backend {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Cpu, Self::Vulkan, Self::Cuda, Self::Rocm, Self::Metal];

    #[doc(hidden)]
    pub fn switches(self) -> &'static [&'static str] {
        match self {
            Self::Vulkan => &["SD_VULKAN", "GGML_VULKAN"],
            Self::Cuda => &["SD_CUDA", "GGML_CUDA"],
            Self::Rocm => &["SD_HIPBLAS", "GGML_HIP"],
            Self::Metal => &["SD_METAL", "GGML_METAL"],
            _ => &[],
        }
    }
}

impl FatBinary {
    #[doc(hidden)]
    pub fn can_run_on(&self, capability: u32) -> bool {
        let gfx = Gfx::Nvidia(capability);
        gfx.backend().targets().is_some_and(|targets| (targets.fit)(&self.into(), &gfx).is_some())
    }
}

impl Product {
    #[doc(hidden)]
    pub fn targets(self) -> &'static [&'static str] {
        match self {
            Self::Programs => &["sd-cli", "sd-server"],
            Self::Library => &["stable-diffusion"],
        }
    }
}
