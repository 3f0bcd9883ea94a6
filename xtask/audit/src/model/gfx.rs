//! GPU targets: what a GPU compiler is asked to build for.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Backend;

/// A GPU target, such as "gfx1100" or "sm_89".
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub enum Gfx {
    /// The whole lower-case name.
    Amd(String),
    /// The compute capability, such as 89.
    Nvidia(u32),
}

/// The targets for which there is code, under the vendor's names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuCode {
    pub native: BTreeSet<String>,
    /// PTX, which the driver compiles for the card when the program first starts.
    pub portable: BTreeSet<String>,
}

impl Gfx {
    pub fn backend(&self) -> Backend {
        match self {
            Self::Amd(_) => Backend::Rocm,
            Self::Nvidia(_) => Backend::Cuda,
        }
    }

    /// The names in a list as people paste it: split at commas, semicolons or spaces.
    pub fn words(list: &str) -> impl Iterator<Item = &str> {
        list.split([',', ';', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty())
    }

    pub fn join(targets: &[Self], separator: &str) -> String {
        targets.iter().map(Self::to_string).collect::<Vec<_>>().join(separator)
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amd(name) => formatter.pad(name),
            Self::Nvidia(capability) => formatter.pad(&format!("sm_{capability}")),
        }
    }
}

super::names::stored_as_text!(Gfx);
