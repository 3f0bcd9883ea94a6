//! One run of CMake, as plain values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// CMake cache variables by name.
pub type Cache = BTreeMap<String, String>;

/// How CMake is configured for one leg.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Invocation {
    pub cache: Cache,
    pub environment: BTreeMap<String, String>,
}

impl Invocation {
    pub fn has_plugins(&self) -> bool {
        self.cache.get("GGML_BACKEND_DL").is_some_and(|value| is_on(value))
    }

    pub fn definitions(&self) -> impl Iterator<Item = String> {
        self.cache.iter().map(|(name, value)| format!("-D{name}={value}"))
    }

    pub fn define(&mut self, name: &str, value: impl Into<String>) {
        self.cache.insert(name.to_owned(), value.into());
    }

    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.to_owned(), value.into());
    }
}

/// Whether CMake takes `value` for true.
pub fn is_on(value: &str) -> bool {
    matches!(value.to_uppercase().as_str(), "ON" | "YES" | "TRUE" | "Y")
        || value.parse::<f64>().is_ok_and(|number| number != 0.0)
}
