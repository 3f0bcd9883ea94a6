//! The files that a public release holds only while `publish` adds to it.
//!
//! A new file waits under a pending name until it is verified, and the file that it replaces gets
//! such a name until the addition is complete. After a kill, the next run finds the facts there.

use serde::Deserialize;
use serde_json::Value;

use super::Manifest;

const ENDING: &str = ".sd-pending";
const ANNOUNCEMENT_PREFIX: &str = "sd-prebuilt-pending-";

/// The release as it was meant to become. Earlier versions uploaded this first, and then every file
/// under its real name.
#[derive(Deserialize)]
pub struct Announcement {
    pub manifest: Manifest,
    pub sbom: Option<Value>,
}

/// It depends on the content, so that no run has to replace another run's file. No installer picks
/// a name with this ending.
pub fn file_name(name: &str, sha256: &str) -> String {
    format!("{name}.{sha256:.8}{ENDING}")
}

pub fn is_file_name(name: &str) -> bool {
    name.ends_with(ENDING) || is_announcement(name)
}

/// Which metadata file waits, or was set aside, under this pending name.
pub fn metadata_kind(name: &str) -> Option<&'static str> {
    name.match_indices('.').find_map(|(end, _)| super::metadata_kind(&name[..end]))
}

pub fn is_announcement(name: &str) -> bool {
    name.starts_with(ANNOUNCEMENT_PREFIX) && name.ends_with(".json")
}
