//! The host compiler: GCC or clang, MSVC, Xcode, or MinGW for a Windows leg on Linux.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{Environment, msvc};
use crate::host::process;
use crate::model::{Arch, Leg, Os, Promise};
use crate::usage_error;

pub struct Compiler {
    pub kind: CompilerKind,
    pub description: String,
    /// Why a release would have used another compiler, if it would.
    pub local_only: Option<String>,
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
        let Promise { os, arch, .. } = leg.promise;
        match (Os::HOST, os) {
            (Os::Linux, Os::Windows) if arch == Arch::X64 => mingw(),
            // Visual Studio on x64 has the headers and libraries for Arm too.
            (Os::Windows, Os::Windows) if arch == Arch::HOST || arch == Arch::Arm64 => {
                let studio = msvc::find(arch, environment)?;
                let mut description = format!("MSVC {}", studio.toolset);
                // clang takes its headers and libraries from Visual Studio.
                if let Some(name) = leg.compiler.as_ref().filter(|name| name.contains("clang")) {
                    description = format!("{}, {description}", banner(&on_path(name)?)?);
                }
                Ok(Self { kind: CompilerKind::Msvc(studio), description, local_only: None })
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

    /// Names an SDK's own C++ compiler, which takes only headers and libraries from MSVC.
    pub(super) fn describe_with(&mut self, program: &Path) -> Result<()> {
        // A cross build keeps MinGW, and CMake reports an SDK whose compiler is missing.
        if matches!(self.kind, CompilerKind::Msvc(_)) && program.is_file() {
            self.description = format!("{}, {}", banner(program)?, self.description);
        }
        Ok(())
    }

    /// Where the compiler keeps one of its own runtime libraries, such as libgomp.
    pub fn runtime_library(&self, name: &str) -> Result<Option<PathBuf>> {
        let cxx = match &self.kind {
            CompilerKind::Msvc(studio) => return Ok(studio.redistributable(name)),
            CompilerKind::Native { cxx } | CompilerKind::Mingw { cxx, .. } => cxx,
        };
        // A compiler that has no such file prints the bare name back.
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
    let local_only = (!chosen.is_empty())
        .then(|| format!("the compiler was chosen by {}", chosen.join(" and ")));
    Ok(Compiler { description: banner(&cxx)?, kind: CompilerKind::Native { cxx }, local_only })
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
    let cc = find("gcc")?;
    let cxx = find("g++")?;
    Ok(Compiler {
        description: banner(&cxx)?,
        kind: CompilerKind::Mingw { cc, cxx },
        local_only: Some("cross-compiled with MinGW, not MSVC".to_owned()),
    })
}

fn banner(cxx: &Path) -> Result<String> {
    let shell = Shell::new()?;
    let output = process::read(cmd!(shell, "{cxx} --version"))?;
    Ok(output.lines().next().unwrap_or_default().to_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::backend::Sdk;
    use crate::config::Config;
    use crate::host::files;

    #[test]
    fn windows_rocm_is_recorded_as_compiled_by_its_own_clang() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let real = which::which("c++").unwrap();
        for program in ["bin/hipconfig", "lib/llvm/bin/clang++.exe"].map(|name| root.join(name)) {
            files::create_parent(&program).unwrap();
            std::os::unix::fs::symlink(&real, program).unwrap();
        }
        let targets = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/targets.toml");
        files::copy(&targets, &root.join("targets.toml")).unwrap();
        let presets = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cmake-presets");
        std::os::unix::fs::symlink(presets, root.join("cmake-presets")).unwrap();
        let config = Config::load(&root.join("targets.toml")).unwrap();
        let compiler_of = |id| {
            let leg = config.leg_or_baseline(Some(id)).unwrap();
            Sdk::installed(leg.promise.backend, root).unwrap().host_compiler(&leg.promise)
        };
        assert_eq!(compiler_of("linux-x64-rocm"), None);

        let clang = compiler_of("windows-x64-rocm").unwrap();
        let cl = root.join("VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe");
        files::create_parent(&cl).unwrap();
        let kind = CompilerKind::Msvc(msvc::VisualStudio::around(&cl, Arch::X64).unwrap());
        let mut compiler = Compiler { kind, description: "MSVC 14.44".into(), local_only: None };
        compiler.describe_with(&clang).unwrap();
        assert_eq!(compiler.description, format!("{}, MSVC 14.44", banner(&clang).unwrap()));
    }
}
