//! TheRock's wheels, unpacked without pip, which would fetch setuptools to build the `rocm` sdist.
//!
//! Each device wheel has a folder of its own. One SDK then serves every list of targets, and what
//! a bundle gets does not depend on what else was installed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::index;
use crate::backend::{Packages, Sdk};
use crate::host::package::{Link, Package, Part};
use crate::host::{files, pip, process, unpack};
use crate::model::{Arch, Backend, Gfx, Leg, Os, Runtime, Toolchain};
use crate::usage_error;

/// `rocm_sdk init` calls functions that Python 3.9 lacks.
pub const OLDEST_PYTHON: [u32; 2] = [3, 10];

/// Holds the compiler and the HIP runtime. A toolchain's `sha256` is this wheel's.
const CORE: &str = "rocm-sdk-core";
const LIBRARIES: &str = "_rocm_sdk_libraries";
const DEVEL: &str = "_rocm_sdk_devel";

struct Wheels {
    toolchain: Toolchain,
    platform: &'static str,
    /// `None` for the wheels that all targets share.
    device: Option<Gfx>,
}

/// The SDK, and then the kernels of each target, unless the host is to have those.
pub fn packages(leg: &Leg, toolchain: &Toolchain) -> Result<Packages> {
    let platform = match (leg.promise.os, leg.promise.arch) {
        (Os::Linux, Arch::X64) => "linux_x86_64",
        (Os::Windows, Arch::X64) => "win_amd64",
        (os, arch) => {
            return Err(usage_error!(
                "AMD has no ROCm wheels for {os} {arch}; make the leg x64, or drop its `toolchain` and pass --sdk"
            ));
        }
    };
    let ships_kernels = leg.promise.runtime == Runtime::Bundled || !leg.extras.is_empty();
    let targets = if ships_kernels { leg.promise.gfx.clone() } else { Vec::new() };
    let wheels = |device| Box::new(Wheels { toolchain: toolchain.clone(), platform, device }) as _;
    Ok([None].into_iter().chain(targets.into_iter().map(Some)).map(wheels).collect())
}

pub fn sdk(_: &Leg, toolchain: &Toolchain, folders: &[PathBuf]) -> Result<Sdk> {
    let root = folders[0].join(DEVEL);
    let mut trees = Vec::from_iter(folders.iter().map(|folder| folder.join(LIBRARIES)));
    link_kernels(&trees[1..], &root)?;
    trees.extend([folders[0].join("_rocm_sdk_core"), root.clone()]);
    Ok(Sdk { trees, ..Sdk::downloaded(Backend::Rocm, &toolchain.version, "TheRock wheels", root) })
}

/// As `rocm_sdk init` would, so that the root is a whole SDK for `--sdk` and for use by hand.
fn link_kernels(devices: &[PathBuf], root: &Path) -> Result<()> {
    let _lock = files::lock(root)?;
    for tree in devices {
        // A file for no particular target may be in several wheels, and the first copy stays.
        for file in files::matching(tree, "**")? {
            let (from, to) = (tree.join(&file), root.join(&file));
            if Gfx::named_in(&files::slashed(&file)).is_none() && to.exists() {
                continue;
            }
            // A device wheel that was installed again has files of a later date.
            let stamp =
                |path: &Path| path.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
            if stamp(&to).ok() != Some(stamp(&from)?) {
                files::remove(&to)?;
                files::create_parent(&to)?;
                fs::hard_link(&from, &to)
                    .with_context(|| format!("cannot link {}", to.display()))?;
            }
        }
    }
    Ok(())
}

impl Wheels {
    fn names(&self) -> Vec<String> {
        match &self.device {
            Some(gfx) => vec![format!("rocm-sdk-device-{gfx}")],
            None => ["rocm", CORE, "rocm-sdk-libraries", "rocm-sdk-devel"].map(From::from).into(),
        }
    }
}

impl Package for Wheels {
    fn folder(&self) -> String {
        self.device.as_ref().map_or("sdk/rocm".to_owned(), |gfx| format!("sdk/{gfx}"))
    }

    fn parts(&self) -> Vec<Part> {
        let (Toolchain { version, index, sha256 }, platform) = (&self.toolchain, self.platform);
        let part = |name: &String| {
            let sha256 = if name == CORE { sha256.as_ref() } else { None };
            Part::new(format!("{name}=={version} for {platform} from {index}"), sha256)
        };
        self.names().iter().map(part).collect()
    }

    fn locate(&self) -> Result<Vec<Link>> {
        self.names().iter().map(|name| index::find(&self.toolchain, name, self.platform)).collect()
    }

    fn require_host(&self) -> Result<()> {
        self.device.as_ref().map_or_else(|| pip::python_from(OLDEST_PYTHON).map(drop), |_| Ok(()))
    }

    fn is_needed_to_compile(&self) -> bool {
        self.device.is_none()
    }

    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()> {
        files.par_iter().try_for_each(|file| match files::name(file).strip_suffix(".tar.gz") {
            Some(top) => unpack_sdist(file, top, folder),
            None => unpack::archive(file, folder),
        })?;
        match &self.device {
            Some(gfx) => {
                require_device_files(&folder.join(LIBRARIES), gfx, &self.toolchain.version)
            }
            None => expand_devel(folder),
        }
    }
}

/// The sdist's module is plain Python, so building the sdist would only copy that module.
fn unpack_sdist(sdist: &Path, top: &str, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    unpack::archive(sdist, scratch.path())?;
    fs::rename(scratch.path().join(top).join("src/rocm_sdk"), folder.join("rocm_sdk"))
        .with_context(|| format!("{} has no src/rocm_sdk", sdist.display()))
}

/// AMD's own script unpacks the devel wheel's tar, and links the other wheels' files into it.
fn expand_devel(folder: &Path) -> Result<()> {
    let shell = Shell::new()?;
    let python = pip::python()?;
    // -S hides the machine's own packages, a system `rocm` among them.
    process::read(cmd!(shell, "{python} -B -S -m rocm_sdk init").env("PYTHONPATH", folder))?;
    ensure!(folder.join(DEVEL).is_dir(), "`rocm_sdk init` left no {DEVEL}");
    Ok(())
}

/// A device wheel's own list of its files. It has one from 7.14 on.
#[derive(Deserialize)]
struct DeviceFiles {
    version: String,
    links: Vec<DeviceFile>,
}

#[derive(Deserialize)]
struct DeviceFile {
    relpath: PathBuf,
}

fn require_device_files(tree: &Path, gfx: &Gfx, version: &str) -> Result<()> {
    let list = tree.join(format!(".devel_links/{gfx}.json"));
    if list.exists() {
        let DeviceFiles { version: own, links } = files::read_json(&list)?;
        ensure!(own == version, "the {gfx} device wheel is {own}, not {version}");
        for DeviceFile { relpath } in links {
            let path = relpath.display();
            ensure!(tree.join(&relpath).is_file(), "the {gfx} device wheel did not bring {path}");
        }
    }
    let is_kernels = |file: &PathBuf| {
        tree.join(file) != list && Gfx::named_in(&files::slashed(file)).as_ref() == Some(gfx)
    };
    let has_kernels = files::matching(tree, "**")?.iter().any(is_kernels);
    ensure!(has_kernels, "the {gfx} device wheel holds no file for {gfx}");
    Ok(())
}
