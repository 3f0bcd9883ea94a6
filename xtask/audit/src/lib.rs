//! Judges a finished ggml bundle: [`gate`] reads its bytes, and [`probe`] runs it.
//!
//! The crate uses no network and reads no `targets.toml`. Its Rust API is internal, and changes freely.

pub mod backend;
pub mod binary;
pub mod bundle;
pub mod formats;
pub mod gate;
pub mod host;
pub mod loader;
pub mod model;
pub mod probe;
pub mod report;
pub mod studio;
