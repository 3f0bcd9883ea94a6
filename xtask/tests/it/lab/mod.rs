//! Tests that need what `.ci/tools` installs, on x86-64 Linux. Without it they fail, never skip.

mod ccache;
mod cuda;
mod gate;
mod probe;
mod profiles;
#[cfg(feature = "real-build")]
mod real_build;
mod rocm;
mod rocm_wheels;
mod shards;
mod signing;
mod studio;
mod therock;
mod today;
mod windows;
mod workbench;
mod workflow;
