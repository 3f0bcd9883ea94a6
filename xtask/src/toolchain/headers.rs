//! The headers that a source needs besides the SDK, so that CMake has nothing to download.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::store::{self, Store};
use crate::backend::Packages;
use crate::config::Config;
use crate::formats::UsedDownload;
use crate::host::package::KnownArchive;
use crate::host::{Workspace, files};
use crate::model::{Download, Leg};

/// One entry of `[downloads]`, unpacked in the cache.
pub struct Headers {
    pub download: Download,
    /// All of the archive, where its licence is found too.
    pub root: PathBuf,
    pub archives: Vec<UsedDownload>,
}

impl Headers {
    /// Fetches the downloads, and copies their files into the leg's folder. The compiler cache
    /// ignores that folder's path.
    pub fn provide(
        config: &Config,
        workspace: &Workspace,
        leg: &Leg,
        downloads: &[&Download],
    ) -> Result<Vec<Self>> {
        let copies = workspace.folder_of(&leg.id).join("headers");
        files::recreate_folder(&copies)?;
        let install = |download: &&Download| {
            Self::install(Store::open(config, workspace)?, download, &copies.join(&download.define))
        };
        downloads.iter().map(install).collect()
    }

    pub(super) fn packages(downloads: &[&Download]) -> Packages {
        downloads.iter().map(|download| Box::new(package(download)) as _).collect()
    }

    fn install(mut store: Store, download: &Download, copies: &Path) -> Result<Self> {
        let Download { name, url, folder, .. } = download;
        let unpacked = store.install(&package(download))?;
        let root = match &files::list(&unpacked)?[..] {
            [only] if only.is_dir() => only.clone(),
            _ => unpacked.clone(),
        };
        let found =
            [root.join(folder), unpacked.join(folder)].into_iter().find(|path| path.is_dir());
        let folder = found.with_context(|| {
            format!("{url} has no folder {}; correct [downloads.{name}]", folder.display())
        })?;
        for file in store::installed_files(&unpacked)? {
            let original = unpacked.join(&file);
            let Ok(relative) = original.strip_prefix(&folder) else { continue };
            let copy = copies.join(relative);
            files::copy(&original, &copy)?;
            for (ending, replacement) in &download.rename {
                if let Some(start) = files::name(&file).strip_suffix(ending) {
                    files::copy(&original, &copy.with_file_name(format!("{start}{replacement}")))?;
                }
            }
        }
        Ok(Self { download: download.clone(), root, archives: store.used })
    }
}

fn package(Download { name, url, sha256, .. }: &Download) -> KnownArchive {
    KnownArchive { folder: format!("headers/{name}"), url: url.clone(), sha256: sha256.clone() }
}
