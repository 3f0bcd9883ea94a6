//! One test program, so that it links once.

mod assemble;
mod fake_github;
mod gate;
mod harness;
mod pack;
mod probe;
mod publish;
mod source;
