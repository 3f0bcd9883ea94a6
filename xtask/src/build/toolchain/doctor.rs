//! What this machine lacks for a leg, and which GPUs it has.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::build_tools::TOOLS;
use super::{Compiler, Environment};
use crate::config::Config;
use crate::host::usage::UsageError;
use crate::host::{files, pip, process};
use crate::model::{Backend, Gfx, Leg, Os, Toolchain};

pub struct Need {
    pub name: String,
    pub state: State,
}

pub enum State {
    Present(String),
    /// `build-leg` installs it.
    Fetched(String),
    /// A build works without it. Holds the command that installs it.
    Advised(String),
    /// Holds the command that installs it.
    Missing(String),
}

pub fn needs(config: &Config, leg: &Leg) -> Vec<Need> {
    let mut needs = vec![compiler(leg), python(), program("git", "git", "git", "Git.Git")];
    for tool in TOOLS {
        let state = match (tool.on_path(), config.tools.get(tool.name)) {
            (Some(path), _) => State::Present(path.display().to_string()),
            (None, Some(pin)) => State::Fetched(pin.version.clone()),
            (None, None) => State::Missing(format!("python3 -m pip install {}", tool.name)),
        };
        needs.push(Need { name: tool.name.to_owned(), state });
    }
    if let Some(version) = leg.toolchain.version() {
        let name = format!("{} SDK", leg.promise.backend);
        needs.push(Need { name, state: State::Fetched(version.to_owned()) });
    } else if (leg.promise.backend, &leg.toolchain) == (Backend::Vulkan, &Toolchain::System) {
        let packages = "glslc libvulkan-dev spirv-headers";
        needs.push(program("glslc", packages, "shaderc", "KhronosGroup.VulkanSDK"));
    }
    let mut ccache = program("ccache", "ccache", "ccache", "Ccache.Ccache");
    if let State::Missing(command) = ccache.state {
        ccache.state = State::Advised(command);
    }
    needs.push(ccache);
    needs
}

fn install_command(apt: &str, brew: &str, winget: &str) -> String {
    match Os::HOST {
        Os::Linux => format!("sudo apt-get install {apt}"),
        Os::Macos => format!("brew install {brew}"),
        Os::Windows => format!("winget install {winget}"),
    }
}

fn program(name: &str, apt: &str, brew: &str, winget: &str) -> Need {
    let state = match which::which(name) {
        Ok(path) => State::Present(path.display().to_string()),
        Err(_) => State::Missing(install_command(apt, brew, winget)),
    };
    Need { name: name.to_owned(), state }
}

fn python() -> Need {
    let version = || {
        let python = pip::python()?;
        let shell = Shell::new()?;
        process::read(cmd!(shell, "{python} -m pip --version"))
    };
    let state = match version() {
        Ok(banner) => State::Present(banner.split(" from ").next().unwrap_or_default().to_owned()),
        Err(_) => State::Missing(install_command("python3-pip", "python", "Python.Python.3.12")),
    };
    Need { name: "Python with pip".to_owned(), state }
}

fn compiler(leg: &Leg) -> Need {
    let state = match Compiler::find(leg, &mut Environment::of_this_machine()) {
        Ok(compiler) => State::Present(compiler.description),
        Err(error) if error.is::<UsageError>() => {
            State::Missing(format!("build it on {} {}", leg.promise.os, leg.promise.arch))
        }
        Err(_) => State::Missing(compiler_command(leg)),
    };
    Need { name: "C++ compiler".to_owned(), state }
}

fn compiler_command(leg: &Leg) -> String {
    let named = leg.compiler.as_deref();
    match (Os::HOST, leg.promise.os) {
        (Os::Linux, Os::Windows) => "sudo apt-get install g++-mingw-w64-x86-64-posix".to_owned(),
        (Os::Linux, _) => format!("sudo apt-get install {}", named.unwrap_or("g++")),
        (Os::Macos, _) => "xcode-select --install".to_owned(),
        (Os::Windows, _) => format!(
            "winget install Microsoft.VisualStudio.2022.BuildTools --override \"--passive --add \
             Microsoft.VisualStudio.Workload.VCTools --includeRecommended\"{}",
            if named.is_some_and(|it| it.contains("clang")) {
                "; winget install LLVM.LLVM"
            } else {
                ""
            }
        ),
    }
}

pub struct FoundGpu {
    pub name: String,
    pub gfx: Gfx,
}

/// Asks the drivers, so it works before any SDK is installed.
pub fn gpus() -> Result<Vec<FoundGpu>> {
    let shell = Shell::new()?;
    let ask = |command| {
        let outcome = process::capture(command, Some(Duration::from_secs(20)));
        outcome.map(|outcome| outcome.stdout).unwrap_or_default()
    };
    let nvidia = ask(cmd!(shell, "nvidia-smi --query-gpu=name,compute_cap --format=csv,noheader"));
    let mut found: Vec<FoundGpu> = (nvidia.lines())
        .filter_map(|line| line.rsplit_once(','))
        .filter_map(|(name, capability)| {
            Some(FoundGpu { name: name.to_owned(), gfx: capability.parse().ok()? })
        })
        .collect();
    found.extend(amd_gpus(Path::new("/sys/class/kfd/kfd/topology/nodes")));
    if Os::HOST == Os::Windows {
        let query = "(Get-CimInstance Win32_VideoController).Name";
        for name in ask(cmd!(shell, "powershell -NoProfile -Command {query}")).lines() {
            let amd = Gfx::of_card(name).filter(|gfx| gfx.backend() == Backend::Rocm);
            found.extend(amd.map(|gfx| FoundGpu { name: name.to_owned(), gfx }));
        }
    }
    Ok(found)
}

/// The kernel writes gfx90a as 90010: major, then two digits each of minor and stepping.
pub fn amd_gpus(topology: &Path) -> Vec<FoundGpu> {
    let read = |node: &Path| {
        let properties = files::read_text(&node.join("properties")).ok()?;
        let value = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let number: u32 = value.trim().parse().ok().filter(|&number| number != 0)?;
        let name = format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100);
        Some(FoundGpu { name: "AMD GPU".to_owned(), gfx: name.parse().ok()? })
    };
    files::entries(topology).iter().filter_map(|node| read(node)).collect()
}
