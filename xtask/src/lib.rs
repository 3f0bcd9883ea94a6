//! Builds, gates and publishes stable-diffusion.cpp prebuilts. `docs/architecture.md` is the map.

pub mod assemble;
pub mod binary;
pub mod cli;
pub mod config;
pub mod gate;
pub mod github;
pub mod host;
pub mod leg;
pub mod loader;
pub mod pack;
pub mod probe;
pub mod publish;
pub mod record;
pub mod source;
pub mod studio;
pub mod verify;
pub mod workspace;
