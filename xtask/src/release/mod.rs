//! From built legs to a public release, and the workflow that does it.

pub mod assemble;
pub mod check;
pub mod matrix;
pub mod publish;
mod published;
pub mod verify;
pub mod which;
pub mod workflow;
