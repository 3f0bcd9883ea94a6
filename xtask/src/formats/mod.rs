//! Every file that one step stores for a later one, often on another machine.
//!
//! Keys may be added with a default, and are never removed or renamed. A reader accepts keys
//! and values from a newer version.

pub mod assembled;
mod lock;
mod manifest;
pub mod pending;
mod receipt;
pub mod source_archive;
mod timings;

pub use ggml_audit::formats::*;

pub use self::lock::{Lock, RemoteFile, UsedDownload};
pub use self::manifest::{AbsentLeg, Asset, Manifest};
pub use self::receipt::{AssetResult, GateFacts, GateFailure, Receipt, UploadRecord};
pub(crate) use self::timings::Timings;

pub const MANIFEST_FILE: &str = "sd-prebuilt-manifest.json";
pub const HASHES_FILE: &str = "sd-prebuilt-sha256.json";
pub const CHECKSUMS_FILE: &str = "SHA256SUMS";
pub const SBOM_FILE: &str = "sd-prebuilt-sbom.cdx.json";
/// Uploaded beside the assets.
pub const METADATA_FILES: &[&str] = &[MANIFEST_FILE, HASHES_FILE, CHECKSUMS_FILE, SBOM_FILE];
/// The plan of a release, beside its source archive.
pub const PLAN_FILE: &str = "sd-plan.json";
/// The text of the release page.
pub const NOTES_FILE: &str = "release-notes.md";
/// The checksums of the assets that this run built, for the attestation. It is not uploaded.
pub const BUILT_FILE: &str = "sd-built.sha256";
