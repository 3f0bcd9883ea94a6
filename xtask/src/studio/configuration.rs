//! What a leg may not configure, because Studio could then not use its assets.

use super::NEEDS_STATIC_LIBRARY;
use super::cuda_keys::WHOLE_CLASS;
use crate::model::{Product, Promise, is_on};

/// Why a CMake variable may not have this value.
pub fn define_fault(promise: &Promise, name: &str, value: &str) -> Option<&'static str> {
    let shares_library = promise.project.library_switch.as_deref() == Some(name) && is_on(value);
    (promise.project.studio && promise.product == Product::Programs && shares_library)
        .then_some(NEEDS_STATIC_LIBRARY)
}

/// Why a profile may not have this name.
pub fn profile_fault(promise: &Promise, name: &str) -> Option<&'static str> {
    (promise.project.studio && name.ends_with(WHOLE_CLASS))
        .then_some("Studio calls the whole bundle `portable`; choose another name")
}
