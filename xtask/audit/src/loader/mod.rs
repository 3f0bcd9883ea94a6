//! A model of the three dynamic loaders, and the list of what a clean host supplies.

mod dlopened;
mod functions;
mod hosts;
mod interpreter;
mod process;
mod search;

pub use self::dlopened::opened_at_run_time;
pub use self::functions::{first_release_with, is_called_unchecked};
pub use self::hosts::{
    Provider, could_come_from_host, first_macos_with, gpu_backend, is_debug_runtime, is_glibc,
    is_visual_cpp, provider,
};
pub use self::interpreter::Interpreter;
pub use self::process::{Binding, Image, Outcome, Process, Reason, World};
pub use self::search::{Destination, destination};
