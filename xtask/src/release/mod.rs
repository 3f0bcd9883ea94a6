//! From built legs to a public release, and the workflow that does it.

pub mod assemble;
pub mod check;
pub mod diff;
pub mod matrix;
pub mod preflight;
pub mod publish;
pub mod published;
pub mod remaining;
pub mod upload;
pub mod verify;
pub mod which;
pub mod workflow;
