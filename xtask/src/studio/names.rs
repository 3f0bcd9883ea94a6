//! Names under which Studio will not take a profile or a library for a whole bundle of programs.

use super::cuda_keys::WHOLE_CLASS;
use crate::model::{ArchiveFormat, Os, Product, Promise};

/// The extension that replaces the one of the project's archive format, if any must.
pub fn extension(promise: &Promise, format: ArchiveFormat) -> Option<&'static str> {
    if !promise.project.studio {
        None
    } else if promise.profile.is_some() && promise.os == Os::Linux {
        // Studio picks any zip with `linux` in its name.
        Some(ArchiveFormat::TarGz.extension())
    } else if promise.product == Product::Library && format == ArchiveFormat::Zip {
        Some("sdlib")
    } else {
        None
    }
}

/// On Windows, Studio picks only names with `bin-win`, so a profile does without `bin`.
pub fn template(promise: &Promise, template: &str) -> String {
    if promise.project.studio && promise.profile.is_some() {
        template.replace("-bin-", "-")
    } else {
        template.to_owned()
    }
}

/// Why a profile may not have this name.
pub fn profile_fault(promise: &Promise, name: &str) -> Option<&'static str> {
    (promise.project.studio && name.ends_with(WHOLE_CLASS))
        .then_some("Studio calls the whole bundle `portable`; choose another name")
}
