//! A Python source package, locked by its hash, that vendors the tree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::draft::Draft;
use super::patches::{self, Origin};
use super::settings::Configured;
use super::{Source, store, tree};
use crate::config::SourceSettings;
use crate::host::{Workspace, console, digest, files, pip};

pub fn obtain(
    configured: &Configured,
    workspace: &Workspace,
    entry: &SourceSettings,
) -> Result<Source> {
    let (Some(requirement), Some(sha256), Some(tag)) = (&entry.package, &entry.sha256, &entry.tag)
    else {
        unreachable!("a configuration with an incomplete package is refused");
    };
    let sha256 = sha256.to_lowercase();
    let folder = entry.folder.as_deref().map(files::slashed).unwrap_or_default();
    let inputs = ["package", requirement, &sha256, &folder, tag.as_str(), &configured.cache_key()];
    store::find_or_prepare(workspace, &inputs, |root| {
        let downloads = workspace.cache.join("sources").join("packages").join(&sha256[..16]);
        let _lock = files::lock(&downloads)?;
        let package = download(requirement, &sha256, &downloads)?;
        if let Err(error) = tree::extract(&package, entry.folder.as_deref(), root) {
            files::remove(&downloads)?;
            return Err(error).with_context(|| format!("check {requirement} and its `folder`"));
        }
        let mut draft = Draft::without_history(&sha256);
        draft.base = Some(tag.clone());
        draft.facts.stamp.tag = tag.clone();
        draft.facts.stamp.source_repo = requirement.clone();
        patches::apply(configured, root, Origin::Fetched, draft)
    })
}

fn download(requirement: &str, sha256: &str, folder: &Path) -> Result<PathBuf> {
    if let [package] = &files::list(folder)?[..]
        && digest::sha256_file(package).is_ok_and(|found| found == sha256)
    {
        return Ok(package.clone());
    }
    files::recreate_folder(folder)?;
    console::note(format!("downloading {requirement}"));
    // Not `:all:`, which would also have pip compile the package's own build tools.
    let name = requirement.split("==").next().unwrap_or(requirement).trim();
    pip::download(requirement, &[sha256.to_owned()], &["--no-binary", name], folder)
}
