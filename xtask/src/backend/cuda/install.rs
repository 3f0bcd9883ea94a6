//! A CUDA toolkit, laid together from NVIDIA's redistributable archives.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::backend::{Packages, Sdk};
use crate::host::package::{Link, Package, Part};
use crate::host::{digest, download, files, unpack};
use crate::model::{Arch, Backend, Leg, Os, Toolchain, Version};

struct Toolkit {
    toolchain: Toolchain,
    /// As NVIDIA's manifests name it.
    platform: &'static str,
    has_profiles: bool,
}

#[derive(Deserialize)]
struct Archive {
    relative_path: String,
    sha256: String,
    /// NVIDIA writes it as a string.
    size: String,
}

pub fn packages(leg: &Leg, toolchain: &Toolchain) -> Result<Packages> {
    let platform = match (leg.promise.os, leg.promise.arch) {
        (Os::Windows, Arch::X64) => "windows-x86_64",
        (Os::Windows, Arch::Arm64) => "windows-arm64",
        (_, Arch::X64) => "linux-x86_64",
        (_, Arch::Arm64) => "linux-sbsa",
    };
    let has_profiles = !leg.profile_targets.is_empty();
    Ok(vec![Box::new(Toolkit { toolchain: toolchain.clone(), platform, has_profiles })])
}

pub fn sdk(_: &Leg, toolchain: &Toolchain, folders: &[PathBuf]) -> Result<Sdk> {
    let origin = "NVIDIA's redistributable archives";
    Ok(Sdk::downloaded(Backend::Cuda, &toolchain.version, origin, folders[0].clone()))
}

impl Toolkit {
    fn components(&self) -> Vec<&'static str> {
        let mut components = vec!["cuda_nvcc", "cuda_cudart", "cuda_cccl", "libcublas"];
        if Version::release_of(&self.toolchain.version) >= Some(Version::new(&[13])) {
            components.extend(["cuda_crt", "libnvvm"]);
        }
        if self.has_profiles {
            components.push("cuda_nvprune");
        }
        components
    }

    fn manifest_url(&self) -> String {
        format!("{}/redistrib_{}.json", self.toolchain.index, self.toolchain.version)
    }

    fn link(&self, manifest: &serde_json::Value, component: &str) -> Option<Link> {
        // `cuda_cccl` became `cccl` during 13.x.
        let entry =
            manifest.get(component).or_else(|| manifest.get(component.strip_prefix("cuda_")?))?;
        let archive = Archive::deserialize(entry.get(self.platform)?).ok()?;
        let url = format!("{}/{}", self.toolchain.index, archive.relative_path);
        Some(Link { url, size: archive.size.parse().ok(), sha256: Some(archive.sha256) })
    }
}

impl Package for Toolkit {
    fn folder(&self) -> String {
        format!("sdk/cuda-{}", self.toolchain.version)
    }

    /// The manifest is the last part if its hash is configured, so that a lock follows that hash.
    fn parts(&self) -> Vec<Part> {
        let url = self.manifest_url();
        let platform = self.platform;
        let part = |name| Part::new(format!("{name} for {platform}, as {url} lists it"), None);
        let manifest =
            self.toolchain.sha256.as_ref().map(|sha256| Part::new(url.clone(), Some(sha256)));
        self.components().into_iter().map(part).chain(manifest).collect()
    }

    fn locate(&self) -> Result<Vec<Link>> {
        let (url, Toolchain { version, sha256, .. }) = (self.manifest_url(), &self.toolchain);
        let (_, bytes) = download::page(&url)
            .with_context(|| format!("found no CUDA {version}; check the version"))?;
        let manifest =
            serde_json::from_slice(&bytes).with_context(|| format!("{url} is not JSON"))?;
        let archives = self.components().into_iter().map(|component| {
            self.link(&manifest, component)
                .with_context(|| format!("{url} has no {component} for {}", self.platform))
        });
        let itself = sha256.as_ref().map(|_| {
            let (size, sha256) = (Some(bytes.len() as u64), Some(digest::sha256(&bytes)));
            Ok(Link { url: url.clone(), size, sha256 })
        });
        archives.chain(itself).collect()
    }

    fn unpack(&self, files: &[PathBuf], root: &Path) -> Result<()> {
        for (component, archive) in self.components().into_iter().zip(files) {
            overlay(component, archive, root)?;
        }
        // nvcc links against lib64, which the archives call lib.
        #[cfg(unix)]
        if self.platform.starts_with("linux") && !root.join("lib64").exists() {
            std::os::unix::fs::symlink("lib", root.join("lib64"))?;
        }
        Ok(())
    }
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
