//! The pinned headers that a source needs besides the SDK, so that CMake has nothing to download.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::build::sync;
use crate::host::{Workspace, console, download, files, unpack};
use crate::model::{Download, Leg};

/// One entry of `[downloads]`, unpacked in the cache.
pub struct Headers {
    pub download: Download,
    /// All of the archive, where its licence is found too.
    pub root: PathBuf,
    /// The part that the build is given.
    folder: PathBuf,
}

impl Headers {
    /// Fetches them, and copies them into the leg's folder, whose path the compiler cache ignores.
    pub fn provide(workspace: &Workspace, leg: &Leg, downloads: &[&Download]) -> Result<Vec<Self>> {
        let all = downloads.iter().map(|download| Self::fetch(workspace, download));
        let (all, mut wanted) = (all.collect::<Result<Vec<Self>>>()?, BTreeMap::new());
        for headers in &all {
            let folder = Path::new(&headers.download.define);
            wanted.extend(
                headers.files()?.into_iter().map(|(path, original)| (folder.join(path), original)),
            );
        }
        sync::update(&wanted, &workspace.folder_of(&leg.id).join("headers"))?;
        Ok(all)
    }

    fn fetch(workspace: &Workspace, pin: &Download) -> Result<Self> {
        let Download { name, url, sha256, folder, .. } = pin;
        let key = sha256[..16].to_lowercase();
        let unpacked = workspace.cache.join("headers").join(&key);
        files::fill_once(&unpacked, || {
            console::note(format!("downloading {name}"));
            // Archives of different projects share names such as v1.0.tar.gz.
            let file_name = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
            let archive = workspace.cache.join("downloads");
            let archive = archive.join(format!("{key}-{}", file_name.unwrap_or_default()));
            download::file(url, sha256, &archive)?;
            unpack::archive(&archive, &unpacked)
        })?;
        let root = match &files::list(&unpacked)?[..] {
            [only] if only.is_dir() => only.clone(),
            _ => unpacked.clone(),
        };
        let found = [root.join(folder), unpacked.join(folder)].into_iter().find(|it| it.is_dir());
        let folder = found.with_context(|| {
            format!("{url} has no folder {}; correct [downloads.{name}]", folder.display())
        })?;
        Ok(Self { download: pin.clone(), root, folder })
    }

    /// Each file's path as the build sees it, and its path in the cache.
    fn files(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut listed = Vec::new();
        for file in files::matching(&self.folder, "**")? {
            let (name, original) = (files::name(&file), self.folder.join(&file));
            let aliases = self.download.rename.iter().filter_map(|(ending, replacement)| {
                Some(file.with_file_name(format!("{}{replacement}", name.strip_suffix(ending)?)))
            });
            listed.extend(aliases.chain([file.clone()]).map(|path| (path, original.clone())));
        }
        Ok(listed)
    }
}
