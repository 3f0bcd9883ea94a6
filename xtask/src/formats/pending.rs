//! What `publish` uploads before it adds to a public release, and deletes when it has finished.
//!
//! GitHub cannot replace a file in one step. If the run is killed while the release has no
//! manifest, or has a bundle that the manifest lacks, the next run finds the facts here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Manifest;

const PREFIX: &str = "sd-prebuilt-pending-";

/// The release as it is meant to become.
#[derive(Deserialize, Serialize)]
pub struct Pending {
    pub manifest: Manifest,
    pub sbom: Option<Value>,
}

/// Named after its content, so that no run has to replace another run's file.
pub fn file_name(sha256: &str) -> String {
    format!("{PREFIX}{}.json", &sha256[..8])
}

pub fn is_file_name(name: &str) -> bool {
    name.starts_with(PREFIX)
}
