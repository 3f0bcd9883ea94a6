//! The pinned ccache, from its makers' release on GitHub.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::build::source::github_server;
use crate::config::{Config, FILE_NAME, ToolPin, defaults};
use crate::host::{Workspace, console, digest, download, files, unpack};
use crate::model::{Arch, Os};

pub(super) struct Release {
    pub pin: ToolPin,
    os: Os,
    arch: Arch,
}

impl Release {
    /// A configuration from before ccache was pinned gets the default pin.
    pub fn for_this_machine(config: &Config) -> Self {
        let pin = config.tools.get("ccache").cloned();
        let pin = pin.unwrap_or_else(|| defaults::tools()["ccache"].clone());
        Self { pin, os: Os::HOST, arch: Arch::HOST }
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

    fn url(&self) -> String {
        let (server, version) = (github_server(), &self.pin.version);
        format!("{server}/ccache/ccache/releases/download/v{version}/{}", self.file_name())
    }

    fn folder(&self, workspace: &Workspace) -> PathBuf {
        let key = &digest::sha256(self.pin.sha256.concat().as_bytes())[..8];
        workspace.cache.join("tools").join(format!("ccache-{}-{key}", self.pin.version))
    }

    pub fn is_installed(&self, workspace: &Workspace) -> bool {
        files::is_filled(&self.folder(workspace))
    }

    /// Returns the program.
    pub fn install(&self, workspace: &Workspace) -> Result<PathBuf> {
        let (folder, url) = (self.folder(workspace), self.url());
        files::fill_once(&folder, || {
            console::note(format!("installing {}", self.file_name()));
            let archive = folder.join(self.file_name());
            download::unverified_file(&url, &archive)?;
            let actual = digest::sha256_file(&archive)?;
            ensure!(
                self.pin.sha256.iter().any(|it| it.eq_ignore_ascii_case(&actual)),
                "{url} has SHA-256 {actual}, which [tools.ccache] in {FILE_NAME} does not list"
            );
            unpack::archive(&archive, &folder)
        })?;
        let pattern = format!("*/{}", Os::HOST.executable("ccache"));
        files::matching_any([folder], &pattern)?.with_context(|| format!("{url} holds no ccache"))
    }
}
