//! The machine that the tool runs on: its terminal, processes, files and network.
//!
//! Nothing here knows about legs or bundles.

pub mod actions;
pub mod console;
pub mod digest;
pub(crate) mod disk;
pub mod download;
pub mod files;

pub(crate) mod package;
pub mod parallel;
pub(crate) mod partial;
pub mod pip;
pub mod process;
pub(crate) mod secrets;
pub mod table;
pub(crate) mod text;
pub mod unpack;

pub(crate) mod usage;
pub(crate) mod workspace;

pub use self::workspace::Workspace;
