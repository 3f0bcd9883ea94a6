//! Applies each of a source's patches once: the series that its tree carries, then the configured files.
//!
//! A patch can match code that only looks like its own. So a tree counts as patched already only if
//! it has the patched lines at the very line numbers that the patch states.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::draft::Draft;
use super::patch_file::{self, Fit, PatchFile};
use super::settings::Configured;
use super::submodules::Submodules;
use super::tree;
use crate::config::PatchSeries;
use crate::formats::source_archive::TreeFacts;
use crate::host::{console, files};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// We fetched the tree, so what it lacks is an error. A user's tree is then merely local-only.
    Fetched,
    /// A user's checkout, whose files are those of its commit.
    Committed,
    /// A user's tree, to which the series may have been applied by hand.
    Unknown,
}

/// Patches the tree at `root`, which is our own copy, and completes the facts about it.
pub fn apply(
    configured: &Configured,
    root: &Path,
    origin: Origin,
    mut draft: Draft,
) -> Result<TreeFacts> {
    configured.require_unbroken_links(root)?;
    let mut lacks = Vec::new();
    for series in configured.series() {
        let patches = read_series(configured, root, series)?;
        let folder = files::slashed(&series.folder);
        if patches.is_empty() {
            lacks.push(configured.missing(&format!("patch in {folder}"), "patch_series"));
        }
        match applied_by_hand(root, &patches, origin)? {
            Fit::Exact => console::note(format!("the tree has the patches of {folder} already")),
            Fit::Shifted => lacks.push(format!(
                "the patches of {folder} seem to be applied already, but their line numbers differ, \
                 so that is not certain; give the tree without them"
            )),
            Fit::None => patches.iter().try_for_each(|patch| apply_own(root, patch, origin))?,
        }
        for patch in &patches {
            draft.add_change(&patch.name, &format!("series {folder} {}", patch.identity()));
        }
        ensure!(origin != Origin::Fetched || lacks.is_empty(), "{}", lacks.concat());
    }
    for patch in &configured.patches {
        match apply_configured(root, patch, &mut draft)? {
            Some(obstacle) if origin == Origin::Fetched => bail!(obstacle),
            Some(_) => lacks.push(format!("the patch {} does not apply to it", patch.name)),
            None => {}
        }
    }
    note_unapplied(configured, root, &mut draft)?;
    draft.facts.differences.extend(lacks);
    draft.facts.settings = Some(configured.settings());
    Ok(draft.facts)
}

/// The series' patches in name order. None may lie in its folder under a name that leaves it out.
pub fn read_series(
    configured: &Configured,
    root: &Path,
    series: &PatchSeries,
) -> Result<Vec<PatchFile>> {
    let mut patches = Vec::new();
    for file in tree::list(root)?.iter().filter(|file| file.starts_with(&series.folder)) {
        let is_text = file.extension().is_some_and(|ending| ending == "md");
        if is_member(file, series) {
            patches.push(PatchFile::read(&root.join(file), &series.target)?);
        } else if !is_text && !configured.applies(root, file)? {
            ensure!(
                !has_patch_ending(file) && !patch_file::is_patch(&fs::read(root.join(file))?),
                "{} would be skipped, because a series applies only the files directly in its \
                 folder that end in `.patch`; rename the file, or move it out of {}",
                files::slashed(file),
                files::slashed(&series.folder)
            );
        }
    }
    Ok(patches)
}

fn is_member(file: &Path, series: &PatchSeries) -> bool {
    file.parent() == Some(&series.folder)
        && file.extension().is_some_and(|ending| ending == "patch")
}

fn has_patch_ending(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    ending.eq_ignore_ascii_case("patch") || ending.eq_ignore_ascii_case("diff")
}

/// How well the tree matches the result of the whole series, if better than it matches the start.
fn applied_by_hand(root: &Path, series: &[PatchFile], origin: Origin) -> Result<Fit> {
    if origin == Origin::Unknown
        && let Some(whole) = PatchFile::joined(series)
        && let (before, after) = whole.fits(root)?
        && after > before
    {
        return Ok(after);
    }
    Ok(Fit::None)
}

/// Applies a patch of a series.
fn apply_own(root: &Path, patch: &PatchFile, origin: Origin) -> Result<()> {
    let (before, after) = patch.fits(root)?;
    // A commit has the files that its own series was made for.
    let is_clear = before > after || (before == after && origin != Origin::Unknown);
    ensure!(before == Fit::None || is_clear, ambiguity(patch));
    let name = &patch.name;
    if let Some(complaint) = patch.apply(root)? {
        bail!(
            "the source's own patch {name} does not apply; update or remove it there:\n{complaint}"
        );
    }
    console::note(format!("applied {name}"));
    Ok(())
}

/// Applies one of `patches`. Returns why that cannot be done, if it cannot.
fn apply_configured(root: &Path, patch: &PatchFile, draft: &mut Draft) -> Result<Option<String>> {
    let name = &patch.name;
    let (before, after) = patch.fits(root)?;
    if before == Fit::None && after == Fit::Exact {
        let warning = format!("the patch {name} is already upstream; remove it from `patches`");
        draft.facts.warnings.push(warning);
    } else if after != Fit::None && after >= before {
        return Ok(Some(ambiguity(patch)));
    } else if let Some(complaint) = patch.apply(root)? {
        return Ok(Some(format!(
            "the patch {name} conflicts with the source; update or remove it, and set `in` if its \
             paths start inside a folder such as ggml:\n{complaint}"
        )));
    } else {
        console::note(format!("applied {name}"));
        draft.add_change(name, &patch.identity());
    }
    Ok(None)
}

fn ambiguity(patch: &PatchFile) -> String {
    format!(
        "the source has either the patch {} already, or other code that looks like its result; \
         remove the patch, or make it again with more context, as by `git diff -U10`",
        patch.name
    )
}

/// A source may build without its patches, and then nothing else would show the loss.
fn note_unapplied(configured: &Configured, root: &Path, draft: &mut Draft) -> Result<()> {
    let mut counts: BTreeMap<PathBuf, usize> = BTreeMap::new();
    for file in tree::list(root)? {
        if has_patch_ending(&file)
            && !Submodules(configured.config).contains(&file)
            && !configured.applies(root, &file)?
        {
            *counts.entry(file.with_file_name("")).or_default() += 1;
        }
    }
    for (folder, count) in counts {
        let folder = if folder == Path::new("") { "./".into() } else { files::slashed(&folder) };
        draft.leave_out(
            format!("nothing applies the patches in the source's {folder} ({count} of them)"),
            "if the build needs them, add the folder to the source's `patch_series`",
        );
    }
    Ok(())
}

impl Configured<'_> {
    pub fn series(&self) -> &[PatchSeries] {
        self.entry.map_or(&[], |entry| &entry.patch_series)
    }

    /// Says that the tree lacks what the source's `key` names.
    pub fn missing(&self, what: &str, key: &str) -> String {
        format!(
            "the source has no {what}; correct `{key}` of [sources.{}], or remove the key to build \
             a commit from before it applied",
            self.name
        )
    }

    /// A broken link is no file of the tree, so a series would go on without that patch.
    pub fn require_unbroken_links(&self, root: &Path) -> Result<()> {
        for series in self.series() {
            for path in files::list(&root.join(&series.folder))? {
                let name = files::name(&path);
                ensure!(path.exists(), "the series' {name} is a broken link; correct or remove it");
            }
        }
        Ok(())
    }

    /// Whether a file of the tree belongs to a series, or is one of `patches`.
    fn applies(&self, root: &Path, file: &Path) -> Result<bool> {
        if self.series().iter().any(|series| is_member(file, series)) {
            return Ok(true);
        }
        let content = patch_file::as_written(&fs::read(root.join(file))?);
        Ok(self.patches.iter().any(|patch| patch.content == content))
    }
}
