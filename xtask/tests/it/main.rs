//! One test program, so that it links once. `docs/contributing.md` says what each feature needs.

mod assemble;
mod build;
mod commands;
mod config;
mod fake_github;
mod harness;
#[cfg(feature = "lab")]
mod lab;
mod layers;
mod pack;
mod publish;
mod source;
mod toolchain;
