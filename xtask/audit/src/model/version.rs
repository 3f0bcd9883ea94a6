//! Dotted version numbers, ordered as numbers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Such as "2.35". Trailing zeros do not count, so 14 equals 14.0.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Version(Vec<u32>);

impl Version {
    pub fn new(parts: &[u32]) -> Self {
        Self(parts.to_vec())
    }

    /// The major and minor numbers, so that a nightly such as 7.13.0a20260430 counts too.
    pub fn release_of(version: &str) -> Option<Self> {
        version.split('.').take(2).collect::<Vec<_>>().join(".").parse().ok()
    }

    pub fn major(&self) -> u32 {
        self.0.first().copied().unwrap_or(0)
    }

    fn significant(&self) -> &[u32] {
        &self.0[..self.0.iter().rposition(|&part| part != 0).map_or(0, |last| last + 1)]
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u32>, _> = text.trim().split('.').map(str::parse).collect();
        parts.map(Self).map_err(|_| format!("`{text}` is not a version such as \"2.35\""))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

super::names::stored_as_text!(Version);

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.significant().cmp(other.significant())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}
