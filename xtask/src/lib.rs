//! Builds, gates and publishes stable-diffusion.cpp prebuilts. `docs/architecture.md` is the map.

pub mod assemble;
pub mod binary;
mod build;
pub mod cli;
mod cmake;
pub mod config;
pub mod gate;
mod github;
pub mod host;
pub mod leg;
mod loader;
pub mod pack;
pub mod plan;
mod probe;
mod publish;
pub mod record;
pub mod source;
mod stage;
mod starter;
pub mod studio;
pub mod toolchain;
mod verify;
mod workflow;
pub mod workspace;
