//! Judges a finished bundle: [`gate`] reads its bytes, and [`probe`] runs it.

pub mod gate;
pub mod loader;
pub mod probe;
