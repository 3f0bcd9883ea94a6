//! A user's folder as the source. It is read and copied, and nothing in it is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::naming::{self, Change};
use super::{Description, Source, archive, store, tree};
use crate::host::{console, files};
use crate::leg::Repository;
use crate::record::Stamp;
use crate::workspace::Workspace;

pub fn obtain(workspace: &Workspace, folder: &Path) -> Result<Source> {
    let root = tree::find_root(&dunce::canonicalize(folder)?)
        .with_context(|| format!("cannot use {}", folder.display()))?;
    let checkout = open_checkout(&root);
    let own_folders = [&workspace.work, &workspace.cache];
    let mut skipped: BTreeSet<PathBuf> =
        own_folders.iter().filter_map(|folder| dunce::canonicalize(folder).ok()).collect();
    if let Some(git) = &checkout {
        skipped.extend(ignored_paths(git)?.iter().map(|path| root.join(path)));
    }
    let listed = tree::list(&root, &skipped)?;
    let sha256 = tree::sha256(&root, &listed)?;
    let description = match &checkout {
        Some(git) => describe_checkout(git, &listed, &sha256)?,
        None => describe_plain_folder(&root, &sha256)?,
    };
    let described = serde_json::to_string(&description)?;
    store::find_or_prepare(workspace, &["folder", &sha256, &described], |copy| {
        listed.iter().try_for_each(|file| files::copy(&root.join(file), &copy.join(file)))?;
        ensure!(
            tree::sha256(copy, &listed)? == sha256,
            "{} changed while it was being copied; run again",
            folder.display()
        );
        Ok(description)
    })
}

/// The repository whose top folder is `root`. One further up describes some other project.
fn open_checkout(root: &Path) -> Option<Git> {
    if !root.join(".git").exists() {
        return None;
    }
    let git = Git::in_checkout(root);
    match git.commit("HEAD").and_then(|_| git.read(&["rev-parse", "--show-prefix"])) {
        Ok(prefix) => prefix.is_empty().then_some(git),
        Err(error) => {
            console::warning(format!("taking {} without its history: {error}", root.display()));
            None
        }
    }
}

fn ignored_paths(git: &Git) -> Result<Vec<PathBuf>> {
    let paths = git.read(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;
    Ok(paths.split_terminator('\0').map(PathBuf::from).collect())
}

fn describe_checkout(git: &Git, listed: &[PathBuf], sha256: &str) -> Result<Description> {
    let head = git.commit("HEAD")?;
    let upstream_tag = git.base_release(&head)?;
    let mut changes = Vec::new();
    if has_uncommitted_changes(git, listed)? {
        changes.push(Change { name: "uncommitted changes".to_owned(), identity: sha256.into() });
    }
    let origin = git.attempt(&["config", "--get", "remote.origin.url"])?.stdout;
    // Without the host's name, a relative path would pass for `owner/name`.
    let repository = origin.parse::<Repository>().ok().filter(|_| origin.contains("github.com"));
    let stamp = Stamp {
        tag: naming::tag(upstream_tag.as_ref(), &head, &changes),
        upstream_tag,
        source_repo: repository.map_or_else(|| naming::LOCAL.to_owned(), String::from),
        source_commit: head.clone(),
        patches: naming::names(changes),
        source_date: git.commit_date(&head)?,
    };
    Ok(Description::new(stamp, git.ancestors(&[&head])?))
}

/// An untracked file is a change only if it is part of the tree, as a build folder is not.
fn has_uncommitted_changes(git: &Git, listed: &[PathBuf]) -> Result<bool> {
    let status = git.read(&[
        "status",
        "--porcelain",
        "-z",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    ])?;
    Ok(status.split_terminator('\0').any(|entry| match entry.strip_prefix("?? ") {
        Some(untracked) => listed.iter().any(|file| file.starts_with(untracked)),
        None => true,
    }))
}

/// An unpacked archive of ours keeps its stamp until it is edited.
fn describe_plain_folder(root: &Path, sha256: &str) -> Result<Description> {
    Ok(match archive::read_label(root)? {
        Some(label) if label.tree_sha256 == sha256 => label.description,
        _ => Description::new(naming::stamp_without_history(sha256), Vec::new()),
    })
}
