//! Finds this machine's AMD GPUs, without any part of ROCm.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::backend::FoundGpu;
use crate::host::{files, process};
use crate::model::{Backend, Gfx, Os};

pub fn find() -> Result<Vec<FoundGpu>> {
    if Os::HOST != Os::Windows {
        return Ok(gpus_in_topology(Path::new("/sys/class/kfd/kfd/topology/nodes")));
    }
    let Ok(powershell) = which::which("powershell") else { return Ok(Vec::new()) };
    let mut command = Command::new(powershell);
    command.args(["-NoProfile", "-Command", "(Get-CimInstance Win32_VideoController).Name"]);
    let names = process::capture(command, Some(Duration::from_secs(20)))?.stdout;
    let gpus = names.lines().filter_map(|name| {
        let gfx = Gfx::of_card(name).filter(|gfx| gfx.backend() == Backend::Rocm)?;
        Some(FoundGpu { name: name.to_owned(), gfx })
    });
    Ok(gpus.collect())
}

/// Reads Linux's list of AMD GPUs. It gives gfx90a as 90010: the major version, then two decimal
/// digits each for the minor version and the stepping.
pub fn gpus_in_topology(topology: &Path) -> Vec<FoundGpu> {
    let read = |node: &Path| {
        let properties = files::read_text(&node.join("properties")).ok()?;
        let value = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let number: u32 = value.trim().parse().ok().filter(|&number| number != 0)?;
        let name = format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100);
        Some(FoundGpu { name: "AMD GPU".to_owned(), gfx: name.parse().ok()? })
    };
    // Without the driver, or without the right to ask it, no GPU can be used.
    files::list(topology).unwrap_or_default().iter().filter_map(|node| read(node)).collect()
}
