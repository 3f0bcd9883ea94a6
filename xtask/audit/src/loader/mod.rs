//! A model of the three dynamic loaders, and the list of what a clean host supplies.

mod dlopened;
mod hosts;
mod interpreter;
mod process;
mod search;

pub use self::dlopened::opened_at_run_time;
pub use self::hosts::*;
pub use self::interpreter::Interpreter;
pub use self::process::{Binding, Image, Outcome, Process, Reason, World};
pub use self::search::{Destination, destination};
