//! What a source archive says about itself, in a file at the top of its tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Stamp;

pub const FILE_NAME: &str = "sd-source.json";

#[derive(Deserialize, Serialize)]
pub struct Label {
    pub schema: u32,
    pub tree_sha256: String,
    #[serde(flatten)]
    pub facts: TreeFacts,
}

/// What is known about a tree beyond its files.
#[derive(Deserialize, Serialize)]
pub struct TreeFacts {
    pub stamp: Stamp,
    /// Every commit that the tree contains, so that fixes can be checked without git. Empty for
    /// a source that has no history.
    pub ancestors: Vec<String>,
    /// For the run that prepares the tree, and each that finds it in the cache.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// How the tree differs from the configured source. Any of these makes a build local-only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    /// The pins, patches and submodule rules under which the tree was made. Older archives lack them.
    pub settings: Option<BTreeMap<String, String>>,
}
