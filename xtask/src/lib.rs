//! Builds, gates and publishes prebuilts of ggml projects. `docs/architecture.md` is the map.

mod audit;
mod backend;
pub mod binary;
mod build;
pub mod cli;
mod compat;
pub mod config;
mod formats;
mod github;
pub mod host;
mod model;
mod release;
pub mod studio;

#[doc(hidden)]
pub use self::compat::*;
use self::host::usage::usage_error;
