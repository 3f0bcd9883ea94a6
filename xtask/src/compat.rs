//! The paths under which this crate's items were first released. Nothing in the crate uses them.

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
    pub use crate::build::pack::{Member, Packed, zip_folder, zip_folder_on};
}

pub mod plan {
    pub use crate::build::plan::{Conditions as Circumstances, Invocation, script};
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
    pub use crate::build::toolchain::{
        BuildTools, Compiler, CompilerKind, Environment, Sdk, Tools, VisualStudio, doctor,
        downloads, install_sdk,
    };
}

pub mod workspace {
    pub use crate::host::workspace::Workspace;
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
