//! What this machine lacks for a leg.

use xshell::{Shell, cmd};

use super::build_tools::TOOLS;
use super::{Compiler, Environment, installer_of, sdk_packages};
use crate::backend::SdkKind;
use crate::config::Config;
use crate::host::usage::UsageError;
use crate::host::{pip, process};
use crate::model::{Leg, Os};

pub struct Need {
    pub name: String,
    pub state: State,
}

pub enum State {
    Present(String),
    /// `build-leg` installs this version.
    Fetched(String),
    /// Not needed for a build. Holds the command to install.
    Advised(String),
    /// Needed for a build. Holds the command to install.
    Missing(String),
}

pub fn needs(config: &Config, leg: &Leg) -> Vec<Need> {
    let mut needs = vec![compiler(leg), python(), program("git", "git", "git", "Git.Git")];
    for tool in TOOLS {
        let state = match (tool.on_path(), config.tools.get(tool.name)) {
            (Some(path), _) => State::Present(path.display().to_string()),
            (None, Some(configured)) => State::Fetched(configured.version.clone()),
            (None, None) => State::Missing(format!("python3 -m pip install {}", tool.name)),
        };
        needs.push(Need { name: tool.name.to_owned(), state });
    }
    if let Some((installer, configured)) = installer_of(leg) {
        needs.extend(installer.oldest_python.map(python_from));
        let state = match sdk_packages(leg) {
            Ok(_) => State::Fetched(configured.version.clone()),
            Err(error) => State::Missing(error.to_string()),
        };
        needs.push(Need { name: format!("{} SDK", leg.promise.backend), state });
    } else if let Some(kind) = SdkKind::of(leg.promise.backend) {
        let own = || Need {
            name: kind.title.to_owned(),
            state: State::Advised("install it, and pass --sdk DIR to build-leg".to_owned()),
        };
        needs.push(
            kind.packages
                .map_or_else(own, |[apt, brew, winget]| program(kind.program, apt, brew, winget)),
        );
    }
    let state = match super::ccache::on_path() {
        Ok(path) => State::Present(path.display().to_string()),
        Err(reason) => State::Advised(format!("{reason}; `build-leg --release` installs one")),
    };
    needs.push(Need { name: "ccache".to_owned(), state });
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

fn python_from(oldest @ [major, minor]: [u32; 2]) -> Need {
    let state = pip::python_from(oldest)
        .map_or_else(|error| State::Missing(error.to_string()), State::Present);
    Need { name: format!("Python {major}.{minor} or later"), state }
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
    let named = leg.compiler.as_deref().unwrap_or("g++");
    match (Os::HOST, leg.promise.os) {
        (Os::Linux, Os::Windows) => "sudo apt-get install g++-mingw-w64-x86-64-posix".to_owned(),
        (Os::Linux, _) => format!("sudo apt-get install {named}"),
        (Os::Macos, _) => "xcode-select --install".to_owned(),
        (Os::Windows, _) => {
            let llvm = if named.contains("clang") { "; winget install LLVM.LLVM" } else { "" };
            format!(
                "winget install Microsoft.VisualStudio.2022.BuildTools --override \"--passive --add \
                 Microsoft.VisualStudio.Workload.VCTools --includeRecommended\"{llvm}"
            )
        }
    }
}
