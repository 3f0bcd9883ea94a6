//! Turns a name, a folder or an archive into a stamped source tree that does not change.

mod age;
mod archive;
mod checkout;
mod clone;
mod fixes;
mod folder;
mod git;
mod naming;
mod package;
mod patch_file;
mod patches;
mod pins;
mod pins_file;
mod remote;
mod repository;
mod results;
mod search;
mod settings;
mod store;
mod submodules;
mod tree;
mod user_tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use self::naming::Change;
use self::patches::Patched;
pub(crate) use self::remote::github_server;
pub use self::settings::{Settings, configured_settings, current_settings};
use crate::config::{Config, SourceSettings};
use crate::formats::Stamp;
use crate::formats::source_archive::TreeFacts;
use crate::host::usage::suggest;
use crate::host::{Workspace, console, disk};
use crate::model::Tag;
use crate::usage_error;

/// The step outputs that the `source` command sets in Actions. The last two need `--allow-skip`.
pub const OUTPUTS: &[&str] = &["tag", "archive", "exists", "wanted", "published"];

pub struct Source {
    /// A folder of the cache. It stays as it is for as long as this value lives.
    pub tree: PathBuf,
    pub stamp: Stamp,
    /// The backends are linked in, although the preset asks for plugins.
    pub linked: bool,
    /// The pins, patches and submodule rules under which the tree was made.
    pub settings: Settings,
    /// Pins, patches and submodules that were left out, and why.
    pub warnings: Vec<String>,
    /// How a user's tree differs from the configured source. Any of these makes a build local-only.
    differences: Vec<String>,
    ancestors: Vec<String>,
    /// Known for a named git source only.
    base_release: Option<age::BaseRelease>,
    hashes: OnceLock<tree::Hashes>,
    _lease: store::Lease,
}

impl Source {
    /// The files that a build can need, relative to the tree.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        tree::list(&self.tree, &BTreeSet::new())
    }

    pub(crate) fn sha256(&self) -> Result<String> {
        Ok(tree::combine(self.hashes()?))
    }

    /// Of each file. They are computed once, because a source has some 200 MB.
    pub(crate) fn hashes(&self) -> Result<&tree::Hashes> {
        if let Some(hashes) = self.hashes.get() {
            return Ok(hashes);
        }
        let hashes = tree::hashes(&self.tree, &self.files()?)?;
        Ok(self.hashes.get_or_init(|| hashes))
    }

    /// Why a build of this source cannot be released.
    pub(crate) fn local_only(&self) -> Vec<String> {
        let reason = |difference| format!("the source is not the configured one: {difference}");
        self.differences.iter().map(reason).collect()
    }
}

/// `spec` is a name in `[sources]`, a folder or an archive. `tag` replaces the derived one.
pub fn obtain(
    config: &Config,
    workspace: &Workspace,
    spec: Option<&str>,
    tag: Option<&Tag>,
) -> Result<Source> {
    prepare(config, workspace, spec, tag).map_err(|it| disk::explain(it, &workspace.folders()))
}

/// [`obtain`], for a caller that looks for a full disk itself.
pub(super) fn prepare(
    config: &Config,
    workspace: &Workspace,
    spec: Option<&str>,
    tag: Option<&Tag>,
) -> Result<Source> {
    let spec = spec.unwrap_or(&config.release.source);
    let path = Path::new(spec);
    let mut source = match config.sources.get(spec) {
        Some(settings @ SourceSettings { git: Some(address), .. }) => repository::obtain(
            config,
            workspace,
            &repository::GitSource { address, settings, tag },
        )?,
        Some(settings) => package::obtain(config, workspace, settings)?,
        None if path.is_dir() => folder::obtain(config, workspace, path)?,
        None if path.is_file() => archive::obtain(config, workspace, path)?,
        None => {
            let remedy = suggest(spec, config.sources.keys());
            return Err(usage_error!(
                "`{spec}` is no folder, archive or name in [sources]; {remedy}"
            ));
        }
    };
    if source.settings.is_empty() && !source.linked {
        let name = if config.sources.contains_key(spec) { spec } else { &config.release.source };
        source.settings = settings::of(config, name)?;
        source.linked = config.sources.get(name).is_some_and(|entry| entry.linked);
    }
    if let Some(tag) = tag {
        source.stamp.tag = tag.clone();
    }
    source.warnings.iter().for_each(console::warning);
    Ok(source)
}

impl TreeFacts {
    fn new(stamp: Stamp, ancestors: Vec<String>) -> Self {
        Self {
            stamp,
            ancestors,
            warnings: Vec::new(),
            differences: Vec::new(),
            keeps_release_tag: false,
            linked: false,
            settings: Settings::new(),
        }
    }

    /// Records the changes that were made to the head, and derives the tag again. `earlier` is what came
    /// before the patches: pins, or uncommitted work.
    fn add_changes(&mut self, earlier: Vec<Change>, patched: Patched) {
        let (stamp, series_start) = (&mut self.stamp, earlier.len());
        let changes: Vec<Change> = earlier.into_iter().chain(patched.changes).collect();
        stamp.tag = match &stamp.upstream_tag {
            Some(release) if self.keeps_release_tag && changes.is_empty() => release.clone(),
            base => naming::tag(base.as_ref(), &stamp.source_commit, &changes),
        };
        stamp.patches = naming::names(changes);
        stamp.patches.splice(series_start..series_start, patched.series);
        self.warnings.extend(patched.warnings);
        self.differences.extend(patched.differences);
    }
}
