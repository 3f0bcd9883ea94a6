//! A hash-pinned Python source package that vendors the tree.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::patches::Patches;
use super::{Source, naming, store, tree};
use crate::config::{Config, SourceSettings};
use crate::formats::Stamp;
use crate::formats::source_archive::TreeFacts;
use crate::host::{Workspace, console, files, pip};
use crate::usage_error;

pub fn obtain(config: &Config, workspace: &Workspace, settings: &SourceSettings) -> Result<Source> {
    let (Some(requirement), Some(sha256), Some(tag)) =
        (&settings.package, &settings.sha256, &settings.tag)
    else {
        return Err(usage_error!("a package source needs `package`, `sha256` and `tag`"));
    };
    let sha256 = sha256.to_lowercase();
    if sha256.len() != 64 || hex::decode(&sha256).is_err() {
        return Err(usage_error!("the `sha256` of {requirement} must be 64 hex digits"));
    }
    let patches = Patches::read(config, Some(settings))?;
    let folder = settings.folder.as_deref().map(files::slashed).unwrap_or_default();
    let inputs = ["package", requirement, &sha256, &folder, tag.as_str(), &patches.cache_key()];
    store::find_or_prepare(workspace, &inputs, |root| {
        let package = download(workspace, requirement, &sha256)?;
        tree::extract(&package, settings.folder.as_deref(), root)
            .with_context(|| format!("check the `folder` of {requirement}"))?;
        let patched = patches.apply_to_fetched(root)?;
        let stamp = Stamp {
            tag: match &patched.changes[..] {
                [] => tag.clone(),
                changes => naming::tag(Some(tag), &sha256, changes),
            },
            source_repo: requirement.clone(),
            patches: [patched.series, naming::names(patched.changes)].concat(),
            ..naming::stamp_without_history(&sha256)
        };
        Ok(TreeFacts { warnings: patched.warnings, ..TreeFacts::new(stamp, Vec::new()) })
    })
}

fn download(workspace: &Workspace, requirement: &str, sha256: &str) -> Result<PathBuf> {
    let folder = workspace.cache.join("sources").join("packages").join(&sha256[..16]);
    files::fill_once(&folder, || {
        console::note(format!("downloading {requirement}"));
        // Not `:all:`, which would also have pip compile the package's own build tools.
        let name = requirement.split("==").next().unwrap_or(requirement).trim();
        pip::download(requirement, &[sha256.to_owned()], &["--no-binary", name], &folder).map(drop)
    })?;
    (files::list(&folder)?.pop())
        .with_context(|| format!("{} is empty; remove it and run again", folder.display()))
}
