//! Turns a name, a folder or an archive into a stamped source tree that does not change.

mod age;
mod archive;
mod checkout;
mod clone;
mod draft;
mod fixes;
mod folder;
pub(crate) mod git;
mod limits;
mod package;
mod patch_file;
mod patches;
mod pins;
mod pins_file;
pub(crate) mod remote;
mod repository;
mod results;
mod seal;
mod search;
mod settings;
mod store;
mod submodules;
mod tree;
mod user_tree;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::patch_file::PatchFile;
use self::settings::Configured;
pub use self::settings::{LINKED_KEY, Settings, current_settings};
use crate::config::{Config, SourceSettings};
use crate::formats::{Stamp, recipe_changes};
use crate::host::text::some_of;
use crate::host::usage::suggest;
use crate::host::{Workspace, console};
use crate::model::Tag;
use crate::usage_error;

/// The step outputs that the `source` command sets in Actions. The last two need `--allow-skip`.
pub const OUTPUTS: &[&str] = &["tag", "archive", "exists", "wanted", "published"];

pub struct Source {
    /// A verified folder of the cache, which holds only `files` and no links.
    pub tree: PathBuf,
    /// The files that a build can need, relative to the tree.
    pub files: Vec<PathBuf>,
    /// Of the files' names and contents.
    pub sha256: String,
    pub stamp: Stamp,
    /// The pins, patches and submodule rules under which the tree was made.
    pub settings: Settings,
    /// For the log. `stamp.left_out` has what the users of a release should know.
    pub warnings: Vec<String>,
    /// How a user's tree differs from the configured source. Any of these makes a build local-only.
    differences: Vec<String>,
    ancestors: Vec<String>,
    /// Known for a named git source only.
    base_release: Option<age::BaseRelease>,
    /// Its shared lock keeps the tree in the cache.
    _lease: File,
}

impl Source {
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
    let spec = spec.unwrap_or(&config.release.source);
    let path = Path::new(spec);
    let entry = config.sources.get(spec);
    // A folder or an archive stands in for the release's source.
    let name = if entry.is_some() { spec } else { &config.release.source };
    let configured = Configured::read(config, name)?;
    let mut source = match entry {
        Some(entry @ SourceSettings { git: Some(address), .. }) => {
            repository::obtain(&configured, workspace, entry, address, tag)?
        }
        Some(entry) => package::obtain(&configured, workspace, entry)?,
        None if path.is_dir() => folder::obtain(&configured, workspace, path)?,
        None if path.is_file() => archive::obtain(&configured, workspace, path)?,
        None => {
            let remedy = suggest(spec, config.sources.keys());
            return Err(usage_error!(
                "`{spec}` is no folder, archive or name in [sources]; {remedy}"
            ));
        }
    };
    let changed = recipe_changes(&source.settings, &current_settings(config, &source.settings)?);
    if !changed.is_empty() {
        source.differences.push(format!(
            "it was prepared under other settings: {}; run `source` again",
            some_of(&changed)
        ));
    }
    if let Some(tag) = tag {
        source.stamp.tag = tag.clone();
    }
    source.warnings.iter().for_each(console::warning);
    Ok(source)
}

/// One fault for each configured patch file that cannot be used.
pub(crate) fn patch_faults(config: &Config) -> Vec<String> {
    let patches = config.sources.values().flat_map(|entry| &entry.patches);
    let read = patches.map(|patch| PatchFile::read(&config.root.join(&patch.file), &patch.folder));
    read.filter_map(|patch| Some(patch.err()?.to_string())).collect()
}
