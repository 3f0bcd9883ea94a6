//! LunarG's Vulkan SDK, for its headers and shader compiler. Nothing of it is bundled.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::backend::{Packages, Sdk};
use crate::host::package::{Link, Package, Part};
use crate::host::{download, process, unpack};
use crate::model::{Arch, Backend, Leg, Os, Toolchain};
use crate::usage_error;

struct VulkanSdk {
    toolchain: Toolchain,
    os: Os,
    /// The path below LunarG's `download/` and `sha/`.
    location: String,
}

pub fn packages(leg: &Leg, toolchain: &Toolchain) -> Result<Packages> {
    let os = leg.promise.os;
    let version = &toolchain.version;
    let location = match (os, leg.promise.arch) {
        (Os::Linux, Arch::X64) => {
            format!("{version}/linux/vulkansdk-linux-x86_64-{version}.tar.xz")
        }
        (Os::Windows, Arch::X64) => {
            format!("{version}/windows/vulkansdk-windows-X64-{version}.exe")
        }
        (Os::Windows, Arch::Arm64) => {
            format!("{version}/warm/vulkansdk-windows-ARM64-{version}.exe")
        }
        (os, arch) => {
            return Err(usage_error!(
                "LunarG has no SDK for {os} {arch}; drop the leg's `toolchain` to use the distribution's"
            ));
        }
    };
    Ok(vec![Box::new(VulkanSdk { toolchain: toolchain.clone(), os, location })])
}

pub fn sdk(leg: &Leg, toolchain: &Toolchain, folders: &[PathBuf]) -> Result<Sdk> {
    let root = root(leg.promise.os, toolchain, &folders[0]);
    Ok(Sdk::downloaded(Backend::Vulkan, &toolchain.version, "LunarG", root))
}

fn root(os: Os, toolchain: &Toolchain, folder: &Path) -> PathBuf {
    if os == Os::Windows {
        folder.to_owned()
    } else {
        folder.join(&toolchain.version).join("x86_64")
    }
}

impl VulkanSdk {
    fn url(&self) -> String {
        format!("{}/download/{}", self.toolchain.index, self.location)
    }

    fn published_hash(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Checksum {
            sha: String,
        }
        let Toolchain { index, version, .. } = &self.toolchain;
        let url = format!("{index}/sha/{}.json", self.location);
        let (_, bytes) = download::page(&url)
            .with_context(|| format!("found no Vulkan SDK {version}; check the version"))?;
        let checksum: Checksum =
            serde_json::from_slice(&bytes).with_context(|| format!("{url} holds no hash"))?;
        Ok(checksum.sha)
    }
}

impl Package for VulkanSdk {
    fn folder(&self) -> String {
        format!("sdk/vulkan-{}", self.toolchain.version)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::new(self.url(), self.toolchain.sha256.as_ref())]
    }

    fn locate(&self) -> Result<Vec<Link>> {
        let sha256 = self.toolchain.sha256.is_none().then(|| self.published_hash()).transpose()?;
        Ok(vec![Link { sha256, ..Link::to(self.url()) }])
    }

    fn require_host(&self) -> Result<()> {
        if self.os == Os::Windows && Os::HOST != Os::Windows {
            return Err(usage_error!(
                "the Windows Vulkan SDK installs only on Windows; pass --sdk"
            ));
        }
        Ok(())
    }

    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()> {
        let file = &files[0];
        if self.os == Os::Windows {
            // copy_only leaves the registry and the system's loader alone.
            let shell = Shell::new()?;
            process::read(cmd!(
                shell,
                "{file} --root {folder} --accept-licenses --default-answer --confirm-command
                 install copy_only=1"
            ))?;
        } else {
            unpack::archive(file, folder)?;
        }
        let glslc =
            root(self.os, &self.toolchain, folder).join("bin").join(self.os.executable("glslc"));
        ensure!(glslc.is_file(), "the Vulkan SDK did not bring {}", glslc.display());
        Ok(())
    }
}
