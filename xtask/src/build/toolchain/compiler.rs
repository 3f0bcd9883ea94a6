//! The host compiler: GCC or clang, MSVC, Xcode, or MinGW for a Windows leg on Linux.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{Environment, msvc};
use crate::host::process;
use crate::model::{Arch, Leg, Os};
use crate::usage_error;

pub struct Compiler {
    pub kind: CompilerKind,
    pub description: String,
    /// Set where a release would have used another compiler.
    pub departure: Option<String>,
}

pub enum CompilerKind {
    /// Takes GCC's flags.
    Native {
        cxx: PathBuf,
    },
    Mingw {
        cc: PathBuf,
        cxx: PathBuf,
    },
    Msvc(msvc::VisualStudio),
}

impl Compiler {
    pub fn find(leg: &Leg, environment: &mut Environment) -> Result<Self> {
        let (os, arch) = (leg.promise.os, leg.promise.arch);
        match (Os::HOST, os) {
            (Os::Linux, Os::Windows) if arch == Arch::X64 => mingw(),
            (Os::Windows, Os::Windows) if arch == Arch::HOST => {
                let studio = msvc::find(arch, environment)?;
                let mut description = format!("MSVC {}", studio.toolset);
                // clang takes its headers and libraries from Visual Studio.
                if let Some(name) = leg.compiler.as_ref().filter(|name| name.contains("clang")) {
                    description = format!("{}, {description}", banner(&on_path(name)?)?);
                }
                Ok(Self { kind: CompilerKind::Msvc(studio), description, departure: None })
            }
            (Os::Linux, Os::Linux) if arch == Arch::HOST => native(leg, environment),
            (Os::Macos, Os::Macos) => {
                let shell = Shell::new()?;
                process::read(cmd!(shell, "xcrun --sdk macosx --show-sdk-path"))
                    .context("Xcode has no macOS SDK; run `xcode-select --install`")?;
                native(leg, environment)
            }
            _ => Err(usage_error!(
                "`{}` is for {os} {arch}, and this machine is {} {}; `plan` shows what it would run",
                leg.id,
                Os::HOST,
                Arch::HOST
            )),
        }
    }

    /// Where the compiler keeps one of its own runtime libraries, such as libgomp.
    pub fn runtime_library(&self, name: &str) -> Result<Option<PathBuf>> {
        let cxx = match &self.kind {
            CompilerKind::Msvc(studio) => return Ok(studio.redistributable(name)),
            CompilerKind::Native { cxx } | CompilerKind::Mingw { cxx, .. } => cxx,
        };
        // It prints the bare name back when it has no such file.
        let shell = Shell::new()?;
        let path = PathBuf::from(process::read(cmd!(shell, "{cxx} -print-file-name={name}"))?);
        Ok((path.is_absolute() && path.is_file()).then_some(path))
    }
}

fn native(leg: &Leg, environment: &mut Environment) -> Result<Compiler> {
    let mut chosen = Vec::new();
    for name in ["CC", "CXX"] {
        if let Some(program) = env::var_os(name).filter(|program| !program.is_empty()) {
            environment.set(name, program);
            chosen.push(name);
        }
    }
    let named = if chosen.is_empty() { leg.compiler.clone() } else { env::var("CXX").ok() };
    let cxx = on_path(named.as_deref().filter(|name| !name.is_empty()).unwrap_or("c++"))?;
    let departure = (!chosen.is_empty())
        .then(|| format!("the compiler was chosen by {}", chosen.join(" and ")));
    Ok(Compiler { description: banner(&cxx)?, kind: CompilerKind::Native { cxx }, departure })
}

fn on_path(name: &str) -> Result<PathBuf> {
    which::which(name).with_context(|| {
        format!("the C++ compiler `{name}` is not on PATH; `doctor` says how to get one")
    })
}

fn mingw() -> Result<Compiler> {
    // Debian's unsuffixed name can be the win32 thread model, which has no std::thread.
    let find = |tool: &str| {
        let name = format!("x86_64-w64-mingw32-{tool}");
        which::which(format!("{name}-posix")).or_else(|_| which::which(&name)).with_context(|| {
            format!("a Windows leg needs {name} on Linux; `doctor` says how to get it")
        })
    };
    let (cc, cxx) = (find("gcc")?, find("g++")?);
    Ok(Compiler {
        description: banner(&cxx)?,
        kind: CompilerKind::Mingw { cc, cxx },
        departure: Some("cross-compiled with MinGW, not MSVC".to_owned()),
    })
}

fn banner(cxx: &std::path::Path) -> Result<String> {
    let shell = Shell::new()?;
    let output = process::read(cmd!(shell, "{cxx} --version"))?;
    Ok(output.lines().next().unwrap_or_default().to_owned())
}
