//! What a build records about a bundle: inside it, and beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::host::files;
use crate::model::{Promise, SourceText, Tag};

pub const SCHEMA: u32 = 1;

/// Which source a bundle was built from.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Stamp {
    pub tag: Tag,
    /// The upstream release that the tree descends from, where that is known.
    pub upstream_tag: Option<Tag>,
    /// `owner/name`, a package requirement, or `local`. Never a path of the build machine.
    pub source_repo: String,
    /// The head commit, or the SHA-256 of a source that has no history.
    pub source_commit: String,
    /// The pins and patch files that were applied, in order.
    pub patches: Vec<String>,
    /// What the tree lacks, such as an optional pin whose pull request was closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Used in place of the current time, so that builds are reproducible.
    pub source_date: Timestamp,
}

/// The settings that a leg was built with, such as each define and the SDK's version.
pub type Recipe = BTreeMap<String, String>;

/// One phrase for each setting that has changed since `earlier`.
pub fn recipe_changes(earlier: &Recipe, now: &Recipe) -> Vec<String> {
    let mut changes = Vec::new();
    for name in BTreeSet::from_iter(earlier.keys().chain(now.keys())) {
        let was = earlier.get(name).map_or("not set", String::as_str);
        let is = now.get(name).map_or("not set", String::as_str);
        if was != is {
            changes.push(format!("{name} was {was}, and is now {is}"));
        }
    }
    changes
}

/// What a bundle is and holds. It is stored in the bundle's top folder.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct BundleRecord {
    pub schema: u32,
    pub leg: String,
    pub label: String,
    #[serde(flatten)]
    pub stamp: Stamp,
    /// As built, so with any narrowed `gfx`.
    #[serde(deserialize_with = "super::newer::promise")]
    pub promise: Promise,
    pub toolchain: String,
    /// Why this build may not be released. Empty for a releasable one.
    pub local_only: Vec<String>,
    /// Driver and GPU runtime libraries that the bundle needs and does not hold.
    pub host_supplies: Vec<String>,
    pub components: Vec<Component>,
    /// The name of the file that says the same for people. The first two releases did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance_file: Option<String>,
    /// What the source had of the texts on which the leg's `[strings]` entries depend.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_texts: Vec<SourceSearch>,
    /// Of the source's files, after every patch. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_sha256: Option<String>,
    /// The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct SourceSearch {
    pub wanted: SourceText,
    pub found: bool,
}

impl BundleRecord {
    pub const FILE_NAME: &str = "sd-bundle.json";
}

/// Files that share an origin and a licence.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Component {
    pub name: String,
    pub version: String,
    pub origin: String,
    /// An SPDX expression, where it is known.
    pub licence: Option<String>,
    /// Paths in the bundle. The gate reports a component that has none.
    pub licence_files: Vec<String>,
    /// Empty for code that is compiled into another component's files.
    pub files: Vec<BundledFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct BundledFile {
    /// Relative to the bundle's top folder, with forward slashes.
    pub path: String,
    pub size: u64,
    pub sha256: String,
}

/// Written beside an asset by `probe --record`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ProbeRecord {
    /// Of the asset that was probed, so that the record is not applied to another.
    pub sha256: String,
    pub passed: bool,
    /// The device that computed the picture.
    pub device: String,
    /// Weight types that the device leaves to the CPU.
    pub cpu_fallbacks: Vec<String>,
}

impl ProbeRecord {
    /// The record beside `asset`, if there is one and it is about the bytes with this hash.
    pub fn of(asset: &Path, sha256: &str) -> Result<Option<Self>> {
        let path = Self::path_beside(asset);
        let record: Option<Self> = path.exists().then(|| files::read_json(&path)).transpose()?;
        Ok(record.filter(|record| record.sha256 == sha256))
    }

    /// Stores it, unless the same bytes have failed before. Returns false in that case.
    pub fn store(&self, asset: &Path) -> Result<bool> {
        if Self::of(asset, &self.sha256)?.is_some_and(|earlier| !earlier.passed) {
            return Ok(false);
        }
        files::write_json(&Self::path_beside(asset), self).map(|()| true)
    }

    pub fn path_beside(asset: &Path) -> PathBuf {
        asset.with_added_extension("probe.json")
    }
}
