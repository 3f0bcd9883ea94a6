//! LunarG's Vulkan SDK, for its headers and shader compiler. Nothing of it is bundled.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::backend::sdk::{Sdk, download_path, require_room_to_unpack};
use crate::host::{Workspace, download, files, process, unpack};
use crate::model::{Arch, Backend, Leg, Os, SdkPin};
use crate::usage_error;

/// The path below LunarG's `download/` and `sha/`.
fn location(leg: &Leg, pin: &SdkPin) -> Result<String> {
    let version = &pin.version;
    match (leg.promise.os, leg.promise.arch) {
        (Os::Linux, Arch::X64) => {
            Ok(format!("{version}/linux/vulkansdk-linux-x86_64-{version}.tar.xz"))
        }
        (Os::Windows, Arch::X64) => {
            Ok(format!("{version}/windows/vulkansdk-windows-X64-{version}.exe"))
        }
        (Os::Windows, Arch::Arm64) => {
            Ok(format!("{version}/warm/vulkansdk-windows-ARM64-{version}.exe"))
        }
        (os, arch) => Err(usage_error!(
            "LunarG has no SDK for {os} {arch}; drop the leg's `toolchain` to use the distribution's"
        )),
    }
}

pub fn download_url(leg: &Leg, pin: &SdkPin) -> Result<String> {
    Ok(format!("{}/download/{}", pin.index, location(leg, pin)?))
}

pub fn install(workspace: &Workspace, leg: &Leg, pin: &SdkPin) -> Result<Sdk> {
    let (os, url) = (leg.promise.os, download_url(leg, pin)?);
    if os == Os::Windows && Os::HOST != os {
        return Err(usage_error!("the Windows Vulkan SDK installs only on Windows; pass --sdk"));
    }
    let folder = workspace.cache.join("sdk").join(format!("vulkan-{}-{os}", pin.version));
    let root =
        if os == Os::Windows { folder.clone() } else { folder.join(&pin.version).join("x86_64") };
    files::fill_once(&folder, || {
        let path = download_path(workspace, &url);
        let sha256 = pin.sha256.clone().map_or_else(|| published_hash(leg, pin), Ok)?;
        download::file(&url, &sha256, &path)?;
        require_room_to_unpack(workspace, path.metadata()?.len())?;
        if os == Os::Windows {
            // copy_only leaves the registry and the system's loader alone.
            let shell = Shell::new()?;
            process::read(cmd!(
                shell,
                "{path} --root {folder} --accept-licenses --default-answer --confirm-command
                 install copy_only=1"
            ))?;
        } else {
            unpack::archive(&path, &folder)?;
        }
        let glslc = root.join("bin").join(os.executable("glslc"));
        ensure!(glslc.is_file(), "the Vulkan SDK did not bring {}", glslc.display());
        Ok(())
    })?;
    Ok(Sdk::pinned(Backend::Vulkan, &pin.version, "LunarG", root))
}

fn published_hash(leg: &Leg, pin: &SdkPin) -> Result<String> {
    #[derive(Deserialize)]
    struct Checksum {
        sha: String,
    }
    let url = format!("{}/sha/{}.json", pin.index, location(leg, pin)?);
    let checksum: Checksum = serde_json::from_str(&download::text(&url)?)
        .with_context(|| format!("{url} holds no hash"))?;
    Ok(checksum.sha)
}
