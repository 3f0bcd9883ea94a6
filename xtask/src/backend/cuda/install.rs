//! A CUDA toolkit, laid together from NVIDIA's redistributable archives.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::backend::sdk::{Sdk, download_path, require_room_to_unpack};
use crate::host::{Workspace, console, download, files, unpack};
use crate::model::{Arch, Backend, Leg, Os, SdkPin, Version};

#[derive(Deserialize)]
struct Archive {
    relative_path: String,
    sha256: String,
    /// NVIDIA writes it as a string.
    size: String,
}

fn components(pin: &SdkPin) -> Vec<&'static str> {
    let mut components = vec!["cuda_nvcc", "cuda_cudart", "cuda_cccl", "libcublas"];
    if Version::release_of(&pin.version) >= Some(Version::new(&[13])) {
        components.extend(["cuda_crt", "libnvvm"]);
    }
    components
}

fn platform(leg: &Leg) -> &'static str {
    match (leg.promise.os, leg.promise.arch) {
        (Os::Windows, Arch::X64) => "windows-x86_64",
        (Os::Windows, Arch::Arm64) => "windows-arm64",
        (_, Arch::X64) => "linux-x86_64",
        (_, Arch::Arm64) => "linux-sbsa",
    }
}

fn manifest_url(pin: &SdkPin) -> String {
    format!("{}/redistrib_{}.json", pin.index, pin.version)
}

pub fn downloads(leg: &Leg, pin: &SdkPin) -> Vec<String> {
    let describe = |name: &str| format!("{name} for {}, as that manifest lists it", platform(leg));
    [manifest_url(pin)].into_iter().chain(components(pin).into_iter().map(describe)).collect()
}

pub fn install(workspace: &Workspace, leg: &Leg, pin: &SdkPin) -> Result<Sdk> {
    let root = workspace.cache.join("sdk").join(format!("cuda-{}-{}", pin.version, platform(leg)));
    files::fill_once(&root, || {
        let archives = archives(workspace, leg, pin)?;
        let sizes = archives.iter().filter_map(|(_, archive)| archive.size.parse::<u64>().ok());
        require_room_to_unpack(workspace, sizes.fold(0, u64::saturating_add))?;
        for (component, archive) in archives {
            console::note(format!("installing {component}"));
            let url = format!("{}/{}", pin.index, archive.relative_path);
            let path = download_path(workspace, &url);
            download::file(&url, &archive.sha256, &path)?;
            overlay(component, &path, &root)?;
        }
        // nvcc links against lib64, which the archives call lib.
        #[cfg(unix)]
        if leg.promise.os == Os::Linux && !root.join("lib64").exists() {
            std::os::unix::fs::symlink("lib", root.join("lib64"))?;
        }
        Ok(())
    })?;
    Ok(Sdk::pinned(Backend::Cuda, &pin.version, "NVIDIA's redistributable archives", root))
}

fn archives(
    workspace: &Workspace,
    leg: &Leg,
    pin: &SdkPin,
) -> Result<Vec<(&'static str, Archive)>> {
    let url = manifest_url(pin);
    let manifest: serde_json::Value = match &pin.sha256 {
        Some(sha256) => {
            let path = download_path(workspace, &url);
            download::file(&url, sha256, &path)?;
            files::read_json(&path)?
        }
        None => serde_json::from_str(&download::text(&url)?)
            .with_context(|| format!("{url} is not JSON"))?,
    };
    let archives = components(pin).into_iter().map(|component| {
        // `cuda_cccl` became `cccl` during 13.x.
        let entry =
            manifest.get(component).or_else(|| manifest.get(component.strip_prefix("cuda_")?));
        let archive = entry.and_then(|entry| Archive::deserialize(entry.get(platform(leg))?).ok());
        let archive =
            archive.with_context(|| format!("{url} has no {component} for {}", platform(leg)))?;
        Ok((component, archive))
    });
    archives.collect()
}

/// Moves what is in the archive's one top folder into `root`.
fn overlay(component: &str, archive: &Path, root: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(root)?;
    unpack::archive(archive, scratch.path())?;
    let top = files::list(scratch.path())?.pop();
    let top = top.with_context(|| format!("{} is empty", archive.display()))?;
    let entries: Vec<_> = walkdir::WalkDir::new(&top).into_iter().collect::<Result<_, _>>()?;
    for entry in entries.iter().filter(|entry| !entry.file_type().is_dir()) {
        let relative = entry.path().strip_prefix(&top)?;
        // Every archive has its own LICENSE, and they would overwrite each other.
        let is_licence = relative == Path::new("LICENSE");
        let folder =
            if is_licence { root.join("share/doc").join(component) } else { root.to_owned() };
        files::create_parent(&folder.join(relative))?;
        fs::rename(entry.path(), folder.join(relative))?;
    }
    Ok(())
}
