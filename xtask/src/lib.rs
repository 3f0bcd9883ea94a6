//! Builds, gates and publishes stable-diffusion.cpp prebuilts. `docs/architecture.md` is the map.

pub mod assemble;
pub mod binary;
pub mod build;
pub mod cli;
pub mod cmake;
pub mod config;
pub mod gate;
pub mod github;
pub mod host;
pub mod leg;
pub mod loader;
pub mod pack;
pub mod plan;
pub mod probe;
pub mod publish;
pub mod record;
pub mod source;
pub mod stage;
pub mod starter;
pub mod studio;
pub mod toolchain;
pub mod verify;
pub mod workflow;
pub mod workspace;
