//! Keeps CMake variables from contradicting the leg, wherever they were written.

use crate::model::{Backend, Product, Promise};

/// Variables that follow from a key of the leg, and so may not be set any other way.
const DERIVED: [(&str, &str); 6] = [
    ("GPU_TARGETS", "gfx"),
    ("AMDGPU_TARGETS", "gfx"),
    ("CMAKE_HIP_ARCHITECTURES", "gfx"),
    ("CMAKE_CUDA_ARCHITECTURES", "gfx"),
    ("CMAKE_OSX_ARCHITECTURES", "arch"),
    ("CMAKE_OSX_DEPLOYMENT_TARGET", "floor"),
];

/// CMake's idea of a true constant.
pub fn is_on(value: &str) -> bool {
    matches!(value.to_uppercase().as_str(), "ON" | "YES" | "TRUE" | "Y")
        || value.parse::<f64>().is_ok_and(|number| number != 0.0)
}

/// The reason that `name` may not have `value` on this leg, if there is one.
pub fn contradiction(promise: &Promise, name: &str, value: &str) -> Option<String> {
    if name.is_empty()
        || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    {
        return Some("write the bare variable name, without `-D` or a `:TYPE`".to_owned());
    }
    if let Some((_, key)) = DERIVED.iter().find(|(derived, _)| *derived == name) {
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
