//! The commands that only read the configuration, and the conventions that all share.

mod advice;
mod conventions;
mod init;
mod matrix;
mod plan;
mod workflows;
