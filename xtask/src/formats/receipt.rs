//! What a build writes beside an asset, or in its place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::BundleRecord;
use crate::host::files;
use crate::model::Feature;

/// What a leg's job left of one planned asset.
pub enum AssetResult {
    Built(Box<Receipt>),
    FailedGate(GateFailure),
    NotBuilt,
}

impl AssetResult {
    /// Fails for an asset whose receipt cannot be read.
    pub fn read(asset: &Path) -> Result<Self> {
        if asset.is_file() || UploadRecord::path_beside(asset).is_file() {
            return files::read_json(&Receipt::path_beside(asset)).map(Self::Built);
        }
        Ok(files::read_json(&GateFailure::path_beside(asset))
            .map_or(Self::NotBuilt, Self::FailedGate))
    }
}

/// Written beside an asset once it has passed the gate.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Receipt {
    pub asset: String,
    pub size: u64,
    pub sha256: String,
    pub bundle: BundleRecord,
    /// What the build machine could not try when it ran the bundle. No later step can know that.
    #[serde(default)]
    pub not_checked: Vec<String>,
    /// What the toolchain was installed from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<super::UsedDownload>,
    /// The versions of CMake and Ninja.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub build_tools: BTreeMap<String, String>,
    /// What the bundle goes without, because the toolchain lacked it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl Receipt {
    pub const SUFFIX: &str = "receipt.json";

    pub fn path_beside(asset: &Path) -> PathBuf {
        asset.with_added_extension(Self::SUFFIX)
    }
}

/// Written in place of an asset that failed the gate, so that `assemble` can say so.
#[derive(Deserialize, Serialize)]
pub struct GateFailure {
    pub errors: Vec<String>,
}

impl GateFailure {
    pub const SUFFIX: &str = "failure.json";

    pub fn path_beside(asset: &Path) -> PathBuf {
        asset.with_added_extension(Self::SUFFIX)
    }
}

/// Written beside an asset by `upload`, so that `assemble` can do without the asset's bytes.
#[derive(Deserialize, Serialize)]
pub struct UploadRecord {
    pub sha256: String,
    /// What the gate found in the uploaded asset, or why the asset was not uploaded.
    pub outcome: Result<GateFacts, String>,
}

/// What the gate found in an asset that passed.
#[derive(Deserialize, Serialize)]
pub struct GateFacts {
    pub features: Vec<Feature>,
    pub cpu_baseline: Option<String>,
    pub cpu_fallbacks: Vec<String>,
    pub warnings: Vec<String>,
    pub not_checked: Vec<String>,
}

impl UploadRecord {
    pub fn path_beside(asset: &Path) -> PathBuf {
        asset.with_added_extension("upload.json")
    }
}
