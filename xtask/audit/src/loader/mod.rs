//! A model of the three dynamic loaders, and the list of what a clean host supplies.

mod hosts;
mod interpreter;
mod process;
mod search;

pub use self::hosts::*;
pub use self::interpreter::Interpreter;
pub use self::process::{Binding, Image, Outcome, Process, World};
pub use self::search::{Destination, destination};
