//! The headers that a source needs besides the SDK, so that CMake has nothing to download.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Store;
use crate::backend::Packages;
use crate::build::copies;
use crate::config::Config;
use crate::formats::UsedDownload;
use crate::host::package::PinnedArchive;
use crate::host::{Workspace, files};
use crate::model::{Download, Leg};

/// One entry of `[downloads]`, unpacked in the cache.
pub struct Headers {
    pub download: Download,
    /// All of the archive, where its licence is found too.
    pub root: PathBuf,
    pub archives: Vec<UsedDownload>,
    /// The part that the build is given.
    folder: PathBuf,
}

impl Headers {
    /// Fetches the downloads, and copies their files into the leg's folder, whose path the compiler cache ignores.
    pub fn provide(
        config: &Config,
        workspace: &Workspace,
        leg: &Leg,
        downloads: &[&Download],
    ) -> Result<Vec<Self>> {
        let fetch = |download: &&Download| Self::fetch(Store::open(config, workspace)?, download);
        let all: Vec<Self> = downloads.iter().map(fetch).collect::<Result<_>>()?;
        let mut wanted = BTreeMap::new();
        for headers in &all {
            let folder = Path::new(&headers.download.define);
            wanted.extend(
                headers.files()?.into_iter().map(|(path, original)| (folder.join(path), original)),
            );
        }
        copies::make(&wanted, &workspace.folder_of(&leg.id).join("headers"))?;
        Ok(all)
    }

    pub(super) fn packages(leg: &Leg) -> Packages {
        leg.downloads.iter().map(|download| Box::new(package(download)) as _).collect()
    }

    fn fetch(mut store: Store, download: &Download) -> Result<Self> {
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
        Ok(Self { download: download.clone(), root, archives: store.used, folder })
    }

    /// Each file's path as the build sees it, and its path in the cache.
    fn files(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut listed = Vec::new();
        for file in files::matching(&self.folder, "**")? {
            let name = files::name(&file);
            let original = self.folder.join(&file);
            let aliases = self.download.rename.iter().filter_map(|(ending, replacement)| {
                Some(file.with_file_name(format!("{}{replacement}", name.strip_suffix(ending)?)))
            });
            listed.extend(aliases.chain([file.clone()]).map(|path| (path, original.clone())));
        }
        Ok(listed)
    }
}

fn package(Download { name, url, sha256, .. }: &Download) -> PinnedArchive {
    PinnedArchive { folder: format!("headers/{name}"), url: url.clone(), sha256: sha256.clone() }
}
