//! A compute device, as ggml names it.

use serde::{Deserialize, Serialize};

use crate::backend::{self};
use crate::model::Backend;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Device {
    /// Such as `CUDA0`.
    pub name: String,
    /// The product's name. Empty where the bundle does not tell.
    pub description: String,
    /// Empty where ggml could not be asked.
    pub weight_types: Vec<WeightType>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WeightType {
    pub name: String,
    /// Otherwise ggml hands each multiplication by it to the CPU, and says nothing.
    pub supported: bool,
}

impl Device {
    pub(super) fn named(name: &str, description: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            weight_types: Vec::new(),
        }
    }

    /// `None` for helpers of the CPU, such as BLAS.
    pub fn backend(&self) -> Option<Backend> {
        let kind = self.name.trim_end_matches(|digit: char| digit.is_ascii_digit());
        let is_kind = |name: &&str| name.eq_ignore_ascii_case(kind);
        Some(backend::ALL.iter().find(|backend| backend.devices.names.iter().any(is_kind))?.backend)
    }

    pub fn cpu_fallbacks(&self) -> Vec<String> {
        self.weight_types
            .iter()
            .filter(|kind| !kind.supported)
            .map(|kind| kind.name.clone())
            .collect()
    }

    /// The name that means most to a reader of the release notes.
    pub fn title(&self) -> &str {
        if self.description.is_empty() { &self.name } else { &self.description }
    }
}
