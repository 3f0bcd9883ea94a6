//! A user's folder as the source. It is read and copied, and nothing in it is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::checkout::{self, Checkout};
use super::draft::Draft;
use super::patches::{self, Origin};
use super::settings::Configured;
use super::submodules::Submodules;
use super::{Source, archive, results, store, tree, user_tree};
use crate::formats::source_archive::{self, Label, TreeFacts};
use crate::host::{Workspace, console, files};
use crate::usage_error;

/// The files of a folder that make up the source.
struct Content {
    root: PathBuf,
    listed: Vec<PathBuf>,
    sha256: String,
}

pub fn obtain(configured: &Configured, workspace: &Workspace, folder: &Path) -> Result<Source> {
    let root = tree::find_root(&dunce::canonicalize(folder)?)
        .with_context(|| format!("cannot use {}", folder.display()))?;
    if dunce::canonicalize(&workspace.cache).is_ok_and(|cache| cache == root) {
        let root = root.display();
        return Err(usage_error!("{root} is the source; pass --cache-dir with another folder"));
    }
    let has_git = checkout::has_git(&root);
    if !has_git && let Some(label) = archive::read_label(&root)? {
        let content = Content::read(workspace, &root, &|path| tree::is_output(&root.join(path)))?;
        let facts = facts_of_unpacked(label, &content.sha256);
        let facts = archive::with_settings(configured.config, &root, facts)?;
        return content.prepare(workspace, &serde_json::to_string(&facts)?, |_| Ok(facts));
    }

    let checkout = has_git.then(|| Checkout::open(&root));
    let submodules = Submodules(configured.config);
    let is_skipped = |path: &Path| match &checkout {
        _ if !submodules.keeps(path) => true,
        Some(Ok(checkout)) => checkout.ignores(path),
        _ => tree::is_output(&root.join(path)),
    };
    let content = Content::read(workspace, &root, &is_skipped)?;
    let described = checkout
        .map(|checkout| checkout?.describe(configured, &content.listed, &content.sha256))
        .transpose();
    let without_history = || (Draft::without_history(&content.sha256), Origin::Unknown);
    let (mut draft, origin) = match described {
        Ok(described) => described.unwrap_or_else(without_history),
        Err(error) => {
            // Git's words may hold paths of this machine, so they stay out of the stored facts.
            console::warning(format!("taking {} without its history: {error:#}", root.display()));
            let (mut draft, origin) = without_history();
            let difference = "git cannot read the checkout; repair it, or clone it again";
            draft.facts.differences.push(difference.to_owned());
            (draft, origin)
        }
    };
    user_tree::compare(configured, &root, &mut draft)?;
    let facts = serde_json::to_string(&draft.facts)?;
    let key = format!("{facts} {origin:?} {}", configured.cache_key());
    content.prepare(workspace, &key, |copy| patches::apply(configured, copy, origin, draft))
}

/// An unpacked archive of ours has its patches already, and keeps its stamp until it is edited.
fn facts_of_unpacked(label: Label, sha256: &str) -> TreeFacts {
    if label.tree_sha256 == sha256 {
        return label.facts;
    }
    let mut facts = Draft::without_history(sha256).facts;
    facts.stamp.patches = label.facts.stamp.patches;
    facts.settings = label.facts.settings;
    facts.differences.push(format!(
        "it was edited after `source` wrote it; remove its {} to make it a source of its own",
        source_archive::FILE_NAME
    ));
    facts
}

impl Content {
    fn read(
        workspace: &Workspace,
        root: &Path,
        is_skipped: &dyn Fn(&Path) -> bool,
    ) -> Result<Self> {
        let own_folders: BTreeSet<PathBuf> = [&workspace.work, &workspace.legs(), &workspace.cache]
            .iter()
            .filter_map(|folder| dunce::canonicalize(folder).ok())
            .collect();
        let is_skipped = |path: &Path| own_folders.contains(&root.join(path)) || is_skipped(path);
        let mut listed = tree::list_without(root, &is_skipped)?;
        results::leave_out(&mut listed);
        let sha256 = tree::sha256(root, &listed)?;
        Ok(Self { root: root.to_owned(), listed, sha256 })
    }

    /// Copies the files into the cache, and has `finish` work on the copy. `key` must cover all else
    /// that decides the result.
    fn prepare(
        &self,
        workspace: &Workspace,
        key: &str,
        finish: impl FnOnce(&Path) -> Result<TreeFacts>,
    ) -> Result<Source> {
        let Self { root, listed, sha256 } = self;
        let inputs = ["folder", sha256, &tree::executables(root, listed), key];
        store::find_or_prepare(workspace, &inputs, |copy| {
            listed.iter().try_for_each(|file| files::copy(&root.join(file), &copy.join(file)))?;
            ensure!(
                tree::sha256(copy, listed)? == *sha256,
                "{} changed while it was being copied; run again",
                root.display()
            );
            finish(copy)
        })
    }
}
