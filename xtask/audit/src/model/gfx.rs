//! GPU targets: what a GPU compiler is asked to build for.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backend, GPUS};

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

    /// The AMD target that a kernel file or folder is named after, if any.
    pub fn named_in(path: &str) -> Option<Self> {
        let mut words = path.rsplit(|character: char| !character.is_ascii_alphanumeric());
        words.find_map(|word| word.starts_with("gfx").then(|| word.parse().ok())?)
    }
}

impl FromStr for Gfx {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        if let Some(id) = name.strip_prefix("gfx")
            && (3..=4).contains(&id.len())
            && id.chars().all(|digit| digit.is_ascii_hexdigit())
        {
            return Ok(Self::Amd(name));
        }
        // CMake writes 89, 89-real and 120a; NVIDIA's tables write 8.9.
        let capability = name.trim_start_matches("sm").trim_start_matches(['_', '-']);
        let capability = capability.trim_end_matches("-real").trim_end_matches('a');
        match capability.replacen('.', "", 1).parse() {
            Ok(capability @ 30..200) => Ok(Self::Nvidia(capability)),
            _ if name == "native" => Err(String::from(
                "`native` builds for whatever GPU the build machine has; \
                 name the targets, such as gfx1100 or sm_89",
            )),
            _ => Err(format!(
                "`{text}` is not a GPU target; {}",
                crate::host::usage::suggest(&name, GPUS.iter().map(|gpu| gpu.target))
            )),
        }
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
