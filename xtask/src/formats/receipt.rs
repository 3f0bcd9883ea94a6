//! What a build writes beside an asset, or in its place.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::BundleRecord;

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
    pub fn path_beside(asset: &Path) -> PathBuf {
        asset.with_added_extension("failure.json")
    }
}
