//! Keeps CMake variables from contradicting the leg, wherever they were written.

use crate::backend;
use crate::model::{Backend, Product, Promise, is_on};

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
    if let Some(owner) = Backend::ALL.into_iter().find(|owner| owner.switches().contains(&name)) {
        return match (owner == backend, is_on(value)) {
            (true, false) => Some(format!(
                "a {backend} leg needs both {} on, or it runs on the CPU",
                backend.switches().join(" and ")
            )),
            (false, true) => Some(format!("this is a {backend} leg; use backend = \"{owner}\"")),
            _ => None,
        };
    }
    let reason = match (name, promise.product) {
        ("CMAKE_BUILD_TYPE", _) if value != "Release" => "a bundle is always a Release build",
        ("GGML_NATIVE", _) if is_on(value) => "it bakes in the build machine's processor",
        ("SD_BUILD_SHARED_LIBS", Product::Programs) if is_on(value) => {
            "Studio searches the programs' own bytes for models; use product = \"library\""
        }
        ("SD_BUILD_SHARED_LIBS", Product::Library) if !is_on(value) => "a library product needs it",
        ("SD_BUILD_EXAMPLES", Product::Programs) if !is_on(value) => "the programs are examples",
        _ => return None,
    };
    Some(reason.to_owned())
}

/// The leg's key from which a variable follows, so that it may not be set any other way.
fn deriving_key(variable: &str) -> Option<&'static str> {
    let mut targets = backend::ALL.iter().filter_map(|it| it.targets.as_ref());
    match variable {
        "CMAKE_OSX_ARCHITECTURES" => Some("arch"),
        "CMAKE_OSX_DEPLOYMENT_TARGET" => Some("floor"),
        _ => targets
            .any(|it| it.variable == variable || it.other_variables.contains(&variable))
            .then_some("gfx"),
    }
}
