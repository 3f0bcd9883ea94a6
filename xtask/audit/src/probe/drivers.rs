//! Asks the GPU drivers, each in a child process with a time limit.

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::child;
use super::environment::{self, Environment};
use crate::backend::{self, Driver, FoundGpu};
use crate::host::process;
use crate::model::Backend;

/// A healthy driver answers within a few seconds.
pub const DRIVER_LIMIT: Duration = Duration::from_secs(12);

/// This machine's GPUs. Vulkan lists those that CUDA and ROCm have not.
pub fn gpus(environment: &Environment) -> Result<Vec<FoundGpu>> {
    let mut gpus = Vec::new();
    for description in backend::ALL.iter().rev() {
        if description.targets.is_some()
            || (description.backend == Backend::Vulkan && gpus.is_empty())
        {
            gpus.extend(ask(description.backend, environment, DRIVER_LIMIT)?.gpus);
        }
    }
    Ok(gpus)
}

/// The GPUs that a program would see if the user started it.
pub fn gpus_of_user() -> Result<Vec<FoundGpu>> {
    gpus(&environment::of_user())
}

/// What the driver prints becomes the fact `log`, and a crash or a hang the fact `driver_crash`.
pub fn ask(backend: Backend, environment: &Environment, limit: Duration) -> Result<Driver> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["probe", &format!("--{}", child::DRIVER_FLAG), &backend.to_string()]);
    command
        .env_clear()
        .env("TMP", env::temp_dir())
        .envs(environment)
        .env("VK_LOADER_DEBUG", "error,warn,layer");
    let outcome = process::capture(command, Some(limit))?;
    ensure!(!process::was_interrupted(), "interrupted");
    // A driver may print to stdout too.
    let answer = outcome.stdout.lines().find_map(|line| serde_json::from_str(line).ok());
    let mut driver = answer.unwrap_or_else(|| {
        let mut driver = Driver { has_hung: outcome.status.is_none(), ..Driver::default() };
        match outcome.status {
            Some(status) => driver.note("driver_crash", format!("died ({status})")),
            None => driver.note("driver_crash", format!("hung for {} seconds", limit.as_secs())),
        }
        driver
    });
    driver.note("log", outcome.stderr);
    Ok(driver)
}
