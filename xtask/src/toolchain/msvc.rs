//! Visual Studio, found without a developer prompt.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Environment;
use crate::host::files;
use crate::model::{Arch, Version};

pub struct VisualStudio {
    pub root: PathBuf,
    pub toolset: String,
    arch: Arch,
}

pub fn find(arch: Arch, environment: &mut Environment) -> Result<VisualStudio> {
    let compiler = locate(arch, environment)
        .context("Visual Studio's C++ tools were not found; `doctor` says how to get them")?;
    VisualStudio::around(&compiler, arch)
        .with_context(|| format!("{} is not inside a Visual Studio", compiler.display()))
}

#[cfg(windows)]
fn locate(arch: Arch, environment: &mut Environment) -> Option<PathBuf> {
    let tool = find_msvc_tools::find_tool(&arch.to_string(), "cl.exe")?;
    for (name, value) in tool.env() {
        environment.set(&name.to_string_lossy().to_uppercase(), value);
    }
    Some(tool.path().to_owned())
}

#[cfg(not(windows))]
fn locate(_arch: Arch, _environment: &mut Environment) -> Option<PathBuf> {
    None
}

impl VisualStudio {
    /// `compiler` is `<root>/VC/Tools/MSVC/<toolset>/bin/<host>/<target>/cl.exe`.
    pub fn around(compiler: &Path, arch: Arch) -> Option<Self> {
        let toolset = compiler.ancestors().nth(4)?;
        let root = toolset.ancestors().nth(4).filter(|root| root.join("VC").is_dir())?;
        Some(Self { root: root.to_owned(), toolset: files::name(toolset), arch })
    }

    /// The newest redistributable copy, which serves every older toolset. Never System32's, and
    /// never one from `debug_nonredist`.
    pub fn redistributable(&self, name: &str) -> Option<PathBuf> {
        let releases = files::list(&self.root.join("VC/Redist/MSVC")).ok()?.into_iter();
        let numbered = releases
            .filter_map(|folder| Some((files::name(&folder).parse::<Version>().ok()?, folder)));
        let (_, newest) = numbered.max()?;
        let mut runtimes = files::list(&newest.join(self.arch.to_string())).ok()?.into_iter();
        runtimes.find_map(|runtime| files::entry_ignoring_case(&runtime, name))
    }
}
