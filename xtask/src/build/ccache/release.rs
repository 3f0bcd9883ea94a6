//! The configured version of ccache, from its makers' release on GitHub.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::build::source::github_server;
use crate::build::toolchain::Store;
use crate::config::{Config, LockedTool, defaults};
use crate::host::package::{Link, Package, Part};
use crate::host::{files, unpack};
use crate::model::{Arch, Os};

pub(crate) struct Release {
    pin: LockedTool,
    os: Os,
    arch: Arch,
}

impl Release {
    /// A configuration without `[tools.ccache]` gets the default version.
    pub fn new(config: &Config, os: Os, arch: Arch) -> Self {
        let pin = config.tools.get("ccache").cloned();
        Self { pin: pin.unwrap_or_else(|| defaults::tools()["ccache"].clone()), os, arch }
    }

    /// The Linux programs are static, so they run in any container.
    fn file_name(&self) -> String {
        let processor = if self.arch == Arch::X64 { "x86_64" } else { "aarch64" };
        let ending = match self.os {
            Os::Linux => format!("linux-{processor}-musl-static.tar.gz"),
            Os::Windows => format!("windows-{processor}.zip"),
            Os::Macos => "darwin.tar.gz".to_owned(),
        };
        format!("ccache-{}-{ending}", self.pin.version)
    }

    /// Returns the program.
    pub(super) fn install(&self, store: &mut Store) -> Result<PathBuf> {
        let pattern = format!("*/{}", self.os.executable("ccache"));
        let program = files::matching_any([store.install(self)?], &pattern)?;
        program.with_context(|| format!("{} holds no ccache", self.file_name()))
    }
}

impl Package for Release {
    fn folder(&self) -> String {
        format!("tools/ccache-{}", self.pin.version)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part { name: self.file_name(), pinned: self.pin.sha256.clone() }]
    }

    fn locate(&self) -> Result<Vec<Link>> {
        let release = format!("ccache/ccache/releases/download/v{}", self.pin.version);
        Ok(vec![Link::to(format!("{}/{release}/{}", github_server(), self.file_name()))])
    }

    fn is_optional(&self) -> bool {
        true
    }

    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()> {
        unpack::archive(&files[0], folder)
    }
}
