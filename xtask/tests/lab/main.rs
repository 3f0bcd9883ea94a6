//! Tests that need what `.ci/tools` installs, on x86-64 Linux. Without it they fail, never skip.

#[path = "../it/fake_github/mod.rs"]
#[allow(dead_code, reason = "the other test program uses the rest")]
mod fake_github;
#[path = "../it/harness/mod.rs"]
#[allow(dead_code, reason = "the other test program uses the rest")]
mod harness;
#[path = "../it/pack/mod.rs"]
mod pack;

mod cache_key;
mod ccache;
mod chaos;
mod cuda;
mod gate;
mod probe;
mod profiles;

mod real_build;
mod rocm;
mod rocm_wheels;
mod shards;
mod signing;
mod studio;
mod therock;
mod today;
mod windows;
mod wine;
mod workbench;
mod workflow;
