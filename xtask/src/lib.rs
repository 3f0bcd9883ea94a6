//! Builds, gates and publishes prebuilts of ggml projects. `docs/architecture.md` is the map.
//!
//! The Rust API is internal: the modules are public only for the tests, and change freely.

pub mod audit;
pub mod backend;
pub mod build;
pub mod cli;
pub mod config;
pub mod formats;
mod github;
pub mod host;
pub mod model;
pub mod plan;
mod release;
pub mod source;
mod starter;
pub mod studio;
pub mod toolchain;

pub use ggml_audit::binary;
use ggml_audit::usage_error;
