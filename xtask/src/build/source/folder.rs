//! A user's folder as the source. It is read and copied, and nothing in it is written.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::checkout::Checkout;
use super::submodules::Submodules;
use super::user_tree::UserTree;
use super::{Source, archive, naming, results, store, tree};
use crate::config::Config;
use crate::formats::source_archive::TreeFacts;
use crate::host::{Workspace, files};
use crate::usage_error;

pub fn obtain(config: &Config, workspace: &Workspace, folder: &Path) -> Result<Source> {
    let root = tree::find_root(&dunce::canonicalize(folder)?)
        .with_context(|| format!("cannot use {}", folder.display()))?;
    let checkout = Checkout::open(&root);
    if dunce::canonicalize(&workspace.cache).is_ok_and(|cache| cache == root) {
        let root = root.display();
        return Err(usage_error!("{root} is the source; pass --cache-dir with another folder"));
    }
    let own_folders = [&workspace.work, &workspace.legs(), &workspace.cache];
    let mut skipped: BTreeSet<PathBuf> =
        own_folders.iter().filter_map(|folder| dunce::canonicalize(folder).ok()).collect();
    if let Some(checkout) = &checkout {
        skipped.extend(checkout.ignored_paths()?);
    }
    let mut listed = tree::list(&root, &skipped)?;
    results::leave_out(&mut listed);

    // An unpacked archive of ours is prepared already, and keeps its stamp until it is edited.
    if checkout.is_none()
        && let Some(label) = archive::read_label(&root)?
        && label.tree_sha256 == tree::sha256(&root, &listed)?
    {
        let inputs = ["folder", &label.tree_sha256, &serde_json::to_string(&label.description)?];
        return store::find_or_prepare(workspace, &inputs, |copy| {
            copy_files(&root, &listed, &label.tree_sha256, copy)?;
            Ok(label.description)
        });
    }

    listed.retain(|file| Submodules(config).keeps(file));
    let sha256 = tree::sha256(&root, &listed)?;
    let (mut description, changes) = match &checkout {
        Some(checkout) => checkout.describe(config, &listed, &sha256)?,
        None => (TreeFacts::new(naming::stamp_without_history(&sha256), Vec::new()), Vec::new()),
    };
    let user_tree = UserTree::new(config)?;
    user_tree.compare(&root, &mut description)?;
    let described = serde_json::to_string(&(&description, changes.len()))?;
    let inputs =
        ["folder", &sha256, &described, &user_tree.cache_key(), &executables(&root, &listed)];
    store::find_or_prepare(workspace, &inputs, |copy| {
        copy_files(&root, &listed, &sha256, copy)?;
        description.add_changes(changes, user_tree.patch(copy)?);
        Ok(description)
    })
}

/// The tree's hash leaves permissions out, so that all hosts agree on it, but the copy has them.
fn executables(root: &Path, listed: &[PathBuf]) -> String {
    #[cfg(unix)]
    let is_executable = |it: Metadata| std::os::unix::fs::MetadataExt::mode(&it) & 0o100 != 0;
    #[cfg(windows)]
    let is_executable = |_: Metadata| false;
    let found = listed.iter().filter(|file| root.join(file).metadata().is_ok_and(is_executable));
    found.map(|file| files::slashed(file) + "\n").collect()
}

fn copy_files(root: &Path, listed: &[PathBuf], sha256: &str, copy: &Path) -> Result<()> {
    listed.iter().try_for_each(|file| files::copy(&root.join(file), &copy.join(file)))?;
    ensure!(
        tree::sha256(copy, listed)? == sha256,
        "{} changed while it was being copied; run again",
        root.display()
    );
    Ok(())
}
