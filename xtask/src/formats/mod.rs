//! Every file that one step stores for a later one, often on another machine.
//!
//! Keys may be added with a default, and are never removed or renamed. A reader accepts keys
//! and values from a newer version.

pub mod assembled;
mod lock;
mod manifest;
mod metadata;
pub mod pending;
mod receipt;
pub mod source_archive;
mod timings;

pub use ggml_audit::formats::*;

pub use self::lock::{Lock, RemoteFile, UsedDownload};
pub use self::manifest::{AbsentLeg, Asset, Manifest};
pub use self::metadata::*;
pub use self::receipt::{AssetResult, GateFacts, GateFailure, Receipt, UploadRecord};
pub(crate) use self::timings::Timings;

/// The plan of a release, beside its source archive.
pub const PLAN_FILE: &str = "sd-plan.json";
/// The text of the release page.
pub const NOTES_FILE: &str = "release-notes.md";
/// The checksums of the assets that this run built, for the attestation. It is not uploaded.
pub const BUILT_FILE: &str = "sd-built.sha256";
