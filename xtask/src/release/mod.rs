//! From built legs to a public release, and the workflow that does it.

pub mod assemble;
pub mod matrix;
pub mod publish;
pub mod verify;
pub mod which;
pub mod workflow;
