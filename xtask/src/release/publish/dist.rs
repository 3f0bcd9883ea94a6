//! The local side: which files make up the release, each checked before anything is sent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use crate::formats::{
    self, Asset, MANIFEST_FILE, Manifest, NOTES_FILE, ProbeRecord, assembled, pending,
};
use crate::host::table::markdown_text;
use crate::host::{console, digest, files};
use crate::model::{ASSET_LIMIT, Project, is_plain};
use crate::plan::ReleasePlan;
use crate::usage_error;

// GitHub's limits.
const MOST_ASSETS: usize = 1000;
/// It takes 125,000 characters, of which a draft's list of uploads may need a part.
const LONGEST_NOTES: usize = 110_000;

/// A folder whose files match its manifest and suit GitHub.
pub struct Dist {
    pub manifest: Manifest,
    pub project: Project,
    /// The manifest's assets, then the metadata files.
    pub files: Vec<LocalFile>,
    pub notes: String,
}

#[derive(Clone)]
pub struct LocalFile {
    pub name: String,
    /// `None` for a bundle that was on GitHub already when the folder was assembled.
    pub path: Option<PathBuf>,
    pub size: u64,
    pub sha256: String,
}

impl Dist {
    /// Reads a folder that `assemble` has passed.
    pub fn load(folder: &Path) -> Result<Self> {
        let manifest = read_manifest(folder)?;
        assembled::check(folder).context("only --skip-gate publishes an unchecked folder")?;
        let on_github = assembled::on_github(folder, &manifest)?;
        Self::new(folder, manifest, &on_github)
    }

    /// Reads any folder that has a schema 1 manifest.
    pub fn load_ungated(folder: &Path) -> Result<Self> {
        Self::new(folder, read_manifest(folder)?, &[])
    }

    /// Some bundles of a release that has no manifest yet.
    pub fn unassembled(plan: &ReleasePlan, files: Vec<LocalFile>) -> Self {
        let notes = "This release is being built.".to_owned();
        let project = plan.legs[0].whole_bundle().promise.project.clone();
        Self { manifest: Manifest::empty(plan.source.stamp.clone()), project, files, notes }
    }

    pub fn tag(&self) -> &str {
        self.manifest.tag.as_str()
    }

    /// GitHub ignores the case of an asset's name.
    pub(super) fn file(&self, name: &str) -> Option<&LocalFile> {
        self.files.iter().find(|file| file.name.eq_ignore_ascii_case(name))
    }

    fn new(folder: &Path, manifest: Manifest, on_github: &[String]) -> Result<Self> {
        let names = names(folder, &manifest)?;
        let notes = notes(folder, &manifest)?;
        let _step = console::step(format!("Checking {} files", names.len()));
        let read = |name: &String| match manifest.assets.iter().find(|asset| asset.name == *name) {
            Some(Asset { name, size, sha256, .. }) if on_github.contains(name) => Ok(LocalFile {
                name: name.clone(),
                path: None,
                size: *size,
                sha256: sha256.clone(),
            }),
            listed => LocalFile::read(folder, name, listed),
        };
        let files = names.par_iter().map(read).collect::<Result<_>>()?;
        for name in files::list(folder)?.iter().map(|path| files::name(path)) {
            if name.ends_with(".zip") && !names.contains(&name) {
                console::warning(format!("{name} is not in the manifest, so it is left out"));
            }
        }
        Ok(Self { project: manifest.project().clone(), manifest, files, notes })
    }
}

impl LocalFile {
    pub(super) fn as_pending(&self) -> Self {
        Self { name: pending::file_name(&self.name, &self.sha256), ..self.clone() }
    }

    fn read(folder: &Path, name: &str, listed: Option<&Asset>) -> Result<Self> {
        const REMEDY: &str = "fetch or build it again";
        let path = folder.join(name);
        ensure!(path.is_file(), "{} is in the manifest but missing; {REMEDY}", path.display());
        let size = path.metadata()?.len();
        if let Some(stated) = listed.map(|asset| asset.size) {
            ensure!(
                size == stated,
                "{name} has size {size}, but the manifest says {stated}; {REMEDY}"
            );
        }
        ensure!(size > 0, "{name} is empty, and GitHub takes no empty asset");
        ensure!(size < ASSET_LIMIT, "{name} has {size} bytes; GitHub takes only under 2 GiB");
        let sha256 = digest::sha256_file(&path)?;
        if let Some(stated) = listed.map(|asset| &asset.sha256) {
            ensure!(
                sha256.eq_ignore_ascii_case(stated),
                "{name} has SHA-256 {sha256}, but the manifest says {stated}; {REMEDY}"
            );
        }
        let probe = ProbeRecord::of(&path, &sha256)?;
        ensure!(
            probe.is_none_or(|record| record.passed),
            "{name} has failed `probe`; run `assemble` again"
        );
        Ok(Self { name: name.to_owned(), path: Some(path), size, sha256 })
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    if !folder.is_dir() {
        return Err(usage_error!("{} is not a folder; name the one to publish", folder.display()));
    }
    let path = formats::manifest_in(folder)?;
    ensure!(path.is_file(), "{} has no {MANIFEST_FILE}; run `assemble` first", folder.display());
    let manifest: Manifest = files::read_json(&path)?;
    ensure!(
        manifest.schema == Manifest::SCHEMA,
        "{} has schema {}; this version reads {} only",
        path.display(),
        manifest.schema,
        Manifest::SCHEMA
    );
    ensure!(!manifest.assets.is_empty(), "{} lists no assets", path.display());
    Ok(manifest)
}

fn names(folder: &Path, manifest: &Manifest) -> Result<Vec<String>> {
    let bundles = manifest.assets.iter().map(|asset| asset.name.clone());
    let names = Vec::from_iter(bundles.chain(formats::metadata_in(folder)?));
    ensure!(names.len() <= MOST_ASSETS, "GitHub takes {MOST_ASSETS} assets, not {}", names.len());
    let mut seen = BTreeSet::new();
    for name in &names {
        // This also keeps a manifest from naming a file outside the folder.
        ensure!(
            is_plain(name),
            "GitHub would rename the asset {name:?}; use only letters, digits, `-`, `_` and \
             single inner dots"
        );
        ensure!(seen.insert(name.to_lowercase()), "{name} would be uploaded twice; list it once");
    }
    Ok(names)
}

fn notes(folder: &Path, manifest: &Manifest) -> Result<String> {
    let path = folder.join(NOTES_FILE);
    if !path.is_file() {
        let Manifest { tag, source_repo, source_commit, .. } = manifest;
        let source = format!("{source_repo} {source_commit}");
        let origin = if source.trim().is_empty() { tag.as_str() } else { source.trim() };
        return Ok(markdown_text(&format!("Prebuilt {}, from {origin}.", manifest.project().name)));
    }
    let notes = files::read_text(&path)?;
    let length = notes.chars().count();
    ensure!(
        length <= LONGEST_NOTES,
        "{NOTES_FILE} has {length} characters, and only {LONGEST_NOTES} fit; shorten it"
    );
    Ok(notes)
}
