//! The machine that the tool runs on: its terminal, processes, files and network.
//!
//! Nothing here knows about legs or bundles.

pub(crate) mod disk;
pub mod download;
pub(crate) mod logins;
pub(crate) mod package;
pub mod parallel;
pub mod pip;
pub mod retry;
pub(crate) mod secrets;
pub(crate) mod workspace;

pub use ggml_audit::host::*;

pub use self::workspace::Workspace;
