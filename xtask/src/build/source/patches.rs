//! Applies a source's patches: the series that its tree carries, then the configured files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::naming::Change;
use super::patch_file::PatchFile;
use super::submodules::Submodules;
use super::tree;
use crate::config::{Config, PatchSeries, SourceSettings};
use crate::host::{console, files};

/// Lets a patch apply to a checkout whose line endings git has converted.
const ANY_LINE_ENDING: &str = "--ignore-whitespace";

pub struct Patches<'a> {
    config: &'a Config,
    series: &'a [PatchSeries],
    files: Vec<PatchFile>,
}

#[derive(Default)]
pub struct Patched {
    /// The tree's own patches, by name. The head covers them, so they are no part of the tag.
    pub series: Vec<String>,
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    /// Configured patches that a user's tree had to do without.
    pub differences: Vec<String>,
}

impl<'a> Patches<'a> {
    pub fn read(config: &'a Config, settings: Option<&'a SourceSettings>) -> Result<Self> {
        let files = settings.iter().flat_map(|settings| &settings.patches).map(|patch| {
            let folder = patch.folder.clone().unwrap_or_default();
            PatchFile::read(&config.root.join(&patch.file), &folder)
        });
        let series = settings.map_or(&[][..], |settings| &settings.patch_series);
        Ok(Self { config, series, files: files.collect::<Result<_>>()? })
    }

    pub fn cache_key(&self) -> String {
        let files = self.files.iter().map(|patch| format!("{} {}\n", patch.name, patch.identity()));
        format!("{:?}{}", self.series, files.collect::<String>())
    }

    /// For a tree that we fetched, to which every patch must apply.
    pub fn apply_to_fetched(&self, root: &Path) -> Result<Patched> {
        let mut patched = Patched::default();
        for series in self.series {
            let patches = read_series(root, series)?;
            if patches.is_empty() {
                let folder = files::slashed(&series.folder);
                patched.warnings.push(format!("the source has no patch in {folder}"));
            }
            patched.apply_series(root, &patches, &[])?;
        }
        for patch in &self.files {
            if let Some(conflict) = patched.apply_file(root, patch, &[])? {
                bail!(conflict);
            }
        }
        patched.warnings.extend(self.unapplied(root)?);
        Ok(patched)
    }

    /// For a copy of a user's tree, which may be patched already, or be of another version.
    pub fn apply_to_copy(&self, root: &Path) -> Result<Patched> {
        let mut patched = Patched::default();
        for series in self.series {
            let patches = read_series(root, series)?;
            revert_if_applied(root, &patches)?;
            patched.apply_series(root, &patches, &[ANY_LINE_ENDING])?;
        }
        for patch in &self.files {
            if patched.apply_file(root, patch, &[ANY_LINE_ENDING])?.is_some() {
                patched.differences.push(format!("the patch {} does not apply to it", patch.name));
            }
        }
        patched.warnings.extend(self.unapplied(root)?);
        Ok(patched)
    }

    /// A source may build without its patches, and then nothing else would show the loss.
    fn unapplied(&self, root: &Path) -> Result<Vec<String>> {
        let mut counts: BTreeMap<PathBuf, usize> = BTreeMap::new();
        for file in tree::list(root, &BTreeSet::new())? {
            let folder = file.parent().unwrap_or(&file);
            let is_unapplied = match file.extension().and_then(|extension| extension.to_str()) {
                Some("patch") => !self.series.iter().any(|series| series.folder == folder),
                extension => extension == Some("diff"),
            };
            if is_unapplied && !Submodules(self.config).contains(&file) {
                let content = PatchFile::read(&root.join(&file), Path::new(""))?.content;
                if !self.files.iter().any(|configured| configured.content == content) {
                    *counts.entry(folder.to_owned()).or_default() += 1;
                }
            }
        }
        let warnings = counts.into_iter().map(|(folder, count)| {
            format!(
                "nothing applies the patches in the source's {}/ ({count} of them); if the build \
                 needs them, add the folder to the source's `patch_series`",
                Some(files::slashed(&folder)).filter(|it| !it.is_empty()).unwrap_or(".".into())
            )
        });
        Ok(warnings.collect())
    }
}

impl Patched {
    fn apply_series(&mut self, root: &Path, series: &[PatchFile], options: &[&str]) -> Result<()> {
        for patch in series {
            let outcome = patch.apply(root, options)?;
            ensure!(
                outcome.succeeded(),
                "the source's own patch {} does not apply; update or remove it there:\n{}",
                patch.name,
                outcome.stderr.trim()
            );
            console::note(format!("applied {}", patch.name));
            self.series.push(patch.name.clone());
        }
        Ok(())
    }

    /// Returns why the patch cannot be applied, if it cannot.
    fn apply_file(
        &mut self,
        root: &Path,
        patch: &PatchFile,
        options: &[&str],
    ) -> Result<Option<String>> {
        let name = &patch.name;
        let forward = patch.apply(root, &[options, &["--check"]].concat())?;
        let backward = patch.apply(root, &[options, &["--check", "--reverse"]].concat())?;
        match (forward.succeeded(), backward.succeeded()) {
            (true, false) => {
                let outcome = patch.apply(root, options)?;
                ensure!(outcome.succeeded(), "cannot apply {name}: {}", outcome.stderr.trim());
                console::note(format!("applied {name}"));
                self.changes.push(Change { name: name.clone(), identity: patch.identity() });
            }
            (false, true) => (self.warnings)
                .push(format!("the patch {name} is already upstream; remove it from `patches`")),
            (true, true) => {
                return Ok(Some(format!(
                    "the patch {name} fits both forwards and backwards, so it may be upstream \
                     already; remake it with more context, as by `git diff -U10`"
                )));
            }
            (false, false) => {
                return Ok(Some(format!(
                    "the patch {name} conflicts with the source; update or remove it, and set \
                     `in` if its paths start inside a folder such as ggml:\n{}",
                    forward.stderr.trim()
                )));
            }
        }
        Ok(None)
    }
}

fn read_series(root: &Path, series: &PatchSeries) -> Result<Vec<PatchFile>> {
    let paths = files::list(&root.join(&series.folder))?.into_iter();
    let patches = paths.filter(|path| path.extension().is_some_and(|it| it == "patch"));
    patches.map(|path| PatchFile::read(&path, &series.target)).collect()
}

/// A developer's tree often has the series applied by hand. Later patches change lines that
/// earlier ones added, so only taking them all off again, last first, can prove that.
fn revert_if_applied(root: &Path, series: &[PatchFile]) -> Result<()> {
    let reverse = [ANY_LINE_ENDING, "--reverse"];
    let mut reverted = Vec::new();
    for patch in series.iter().rev() {
        if !patch.apply(root, &reverse)?.succeeded() {
            // It was not the whole series, so the tree is put back as the user has it.
            let restore = |patch: &&PatchFile| patch.apply(root, &[ANY_LINE_ENDING]).map(drop);
            return reverted.iter().rev().try_for_each(restore);
        }
        reverted.push(patch);
    }
    Ok(())
}
