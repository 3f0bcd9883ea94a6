//! ccache: the machine's if it is new enough, or else the version in `[tools]`, from its makers' release.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Store, require_usable, version_of};
use crate::config::{Config, LockedTool, defaults};
use crate::github::github_server;
use crate::host::package::{Link, Package, Part};
use crate::host::{files, unpack};
use crate::model::{Arch, Os, Version};

/// Before 4.7, ccache never hits for nvcc. With MSVC, only the line that we install is trusted.
pub const OLDEST: [u32; 2] = if cfg!(windows) { [4, 13] } else { [4, 7] };

pub fn on_path() -> Result<PathBuf> {
    usable(which::which("ccache").ok().context("ccache is not on PATH")?)
}

fn usable(program: PathBuf) -> Result<PathBuf> {
    require_usable(&program, "move it")?;
    let version =
        Version::release_of(&version_of(&program)?).context("its version is no number")?;
    ensure!(
        version >= Version::new(&OLDEST),
        "{} is version {version}, which is too old",
        program.display()
    );
    Ok(program)
}

pub struct Release {
    tool: LockedTool,
    os: Os,
    arch: Arch,
}

impl Release {
    /// A configuration without `[tools.ccache]` gets the default version.
    pub fn new(config: &Config, os: Os, arch: Arch) -> Self {
        let tool = config.tools.get("ccache").cloned();
        Self { tool: tool.unwrap_or_else(|| defaults::tools()["ccache"].clone()), os, arch }
    }

    /// The Linux programs are static, so they run in any container.
    fn file_name(&self) -> String {
        let processor = if self.arch == Arch::X64 { "x86_64" } else { "aarch64" };
        let ending = match self.os {
            Os::Linux => format!("linux-{processor}-musl-static.tar.gz"),
            Os::Windows => format!("windows-{processor}.zip"),
            Os::Macos => "darwin.tar.gz".to_owned(),
        };
        format!("ccache-{}-{ending}", self.tool.version)
    }

    /// Returns the program.
    pub fn install(&self, store: &mut Store) -> Result<PathBuf> {
        let pattern = format!("*/{}", self.os.executable("ccache"));
        let program = files::matching_any([store.install(self)?], &pattern)?;
        usable(program.with_context(|| format!("{} holds no ccache", self.file_name()))?)
    }
}

impl Package for Release {
    fn folder(&self) -> String {
        format!("tools/ccache-{}", self.tool.version)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part { name: self.file_name(), hashes: self.tool.sha256.clone() }]
    }

    fn locate(&self) -> Result<Vec<Link>> {
        let release = format!("ccache/ccache/releases/download/v{}", self.tool.version);
        Ok(vec![Link::to(format!("{}/{release}/{}", github_server(), self.file_name()))])
    }

    fn is_optional(&self) -> bool {
        true
    }

    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()> {
        unpack::archive(&files[0], folder)
    }
}
