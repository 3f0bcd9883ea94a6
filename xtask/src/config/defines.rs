//! Keeps CMake variables from contradicting the leg, wherever they were written.

use super::processor_flags::raised_baseline;
use crate::backend::{self, GpuCompiler};
use crate::model::{Product, Promise, is_on};

/// The reason that `name` may not have `value` on this leg, if there is one.
pub fn contradiction(promise: &Promise, name: &str, value: &str) -> Option<String> {
    if name.is_empty()
        || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    {
        return Some("write the bare variable name, without `-D` or a `:TYPE`".to_owned());
    }
    if let Some(key) = deriving_key(name) {
        return Some(format!("it follows from the leg's `{key}`; change that instead"));
    }
    let backend = promise.backend;
    let mut backends = backend::ALL.iter().map(|description| description.backend);
    if let Some(owner) = backends.find(|&owner| promise.switches(owner).contains(&name)) {
        return match (owner == backend, is_on(value)) {
            (true, false) => Some(format!(
                "a {backend} leg needs {} on, or it runs on the CPU",
                promise.switches(backend).join(" and ")
            )),
            (false, true) => Some(format!("this is a {backend} leg; use backend = \"{owner}\"")),
            _ => None,
        };
    }
    let project = &promise.project;
    let is = |switch: &Option<String>| switch.as_deref() == Some(name);
    let reason = match (promise.product, is_on(value)) {
        _ if name == "CMAKE_BUILD_TYPE" && value != "Release" => {
            "a bundle is always a Release build"
        }
        (_, true) if name == "GGML_NATIVE" => "it bakes in the build machine's processor",
        (Product::Library, false) if is(&project.library_switch) => "a library product needs it",
        (Product::Programs, false) if is(&project.programs_switch) => "it builds the programs",
        _ => return raised_baseline(promise, name, value),
    };
    Some(reason.to_owned())
}

/// The leg's key from which a variable follows, so that it may not be set any other way.
fn deriving_key(variable: &str) -> Option<&'static str> {
    let mut compilers =
        backend::ALL.iter().filter_map(|description| GpuCompiler::of(description.backend));
    match variable {
        "CMAKE_OSX_ARCHITECTURES" => Some("arch"),
        "CMAKE_OSX_DEPLOYMENT_TARGET" => Some("floor"),
        _ => compilers
            .any(|compiler| {
                compiler.variable == variable || compiler.other_variables.contains(&variable)
            })
            .then_some("gfx"),
    }
}
