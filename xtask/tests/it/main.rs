//! The tests that need only what the README lists. They are one program, which is linked once.

mod assemble;
mod build;
mod commands;
mod config;
mod fake_github;
mod harness;

mod layers;
mod pack;
mod publish;
mod source;
mod toolchain;
