//! Writes the source archive that all legs share, and reads any source archive.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::{Compression, GzBuilder};
use indicatif::HumanBytes;

use super::draft::Draft;
use super::limits::LARGEST_LABEL;
use super::patches::{self, Origin};
use super::settings::Configured;
use super::{Source, store, tree, user_tree};
use crate::config::Config;
use crate::formats;
use crate::formats::source_archive::{FILE_NAME, Label, TreeFacts};
use crate::host::{Workspace, console, digest, files, process};

pub fn obtain(configured: &Configured, workspace: &Workspace, archive: &Path) -> Result<Source> {
    let sha256 = digest::sha256_file(archive)?;
    store::find_or_prepare(workspace, &["archive", &sha256, &configured.cache_key()], |root| {
        console::note(format!("unpacking {}", archive.display()));
        tree::extract(archive, None, root)?;
        let Some(label) = read_label(root)? else {
            let mut draft = Draft::without_history(&sha256);
            user_tree::compare(configured, &dunce::canonicalize(root)?, &mut draft)?;
            return patches::apply(configured, root, Origin::Unknown, draft);
        };
        ensure!(
            tree::sha256(root, &tree::list(root)?)? == label.tree_sha256,
            "{} is damaged, or was edited after `source` wrote it; fetch it again, or remove \
             its {FILE_NAME} to build it as a local source",
            archive.display()
        );
        with_settings(configured.config, root, label.facts)
    })
}

pub fn read_label(root: &Path) -> Result<Option<Label>> {
    let path = root.join(FILE_NAME);
    if !path.is_file() {
        return Ok(None);
    }
    tree::resolve(root, Path::new(FILE_NAME))?;
    ensure!(
        path.metadata()?.len() <= LARGEST_LABEL,
        "the source's {FILE_NAME} passes the limit of {}; remove it, or run `source` again",
        HumanBytes(LARGEST_LABEL)
    );
    files::read_json(&path).map(Some)
}

/// An older archive names its pins and patches, but has no settings. The names prove enough only
/// if all of them are patches that the tree itself carries.
pub fn with_settings(config: &Config, root: &Path, mut facts: TreeFacts) -> Result<TreeFacts> {
    if facts.settings.is_some() {
        return Ok(facts);
    }
    let package = (config.sources.iter())
        .find(|(_, entry)| entry.package.as_ref() == Some(&facts.stamp.source_repo));
    let name = package.map_or(&config.release.source, |(name, _)| name);
    let configured = Configured::read(config, name)?;
    let mut is_current =
        configured.entry.is_none_or(|entry| entry.pins.is_empty() && entry.patches.is_empty());
    let mut names = Vec::new();
    for series in configured.series() {
        let patches = patches::read_series(&configured, root, series)?;
        is_current &= !patches.is_empty();
        names.extend(patches.into_iter().map(|patch| patch.name));
    }
    if is_current && names == facts.stamp.patches {
        facts.settings = Some(configured.settings());
    } else {
        let difference = "it does not record the content of its patches; run `source` again";
        facts.differences.push(difference.to_owned());
    }
    Ok(facts)
}

impl Source {
    /// Writes `sd-<tag>-source.tar.gz` into `folder`. Equal sources give equal bytes on any host.
    pub fn write_archive(&self, prefix: &str, folder: &Path) -> Result<PathBuf> {
        let stem = format!("{prefix}-{}-source", self.stamp.tag);
        let path = folder.join(format!("{stem}.tar.gz"));
        files::write_with(&path, |file| self.compress(&stem, file))?;
        Ok(path)
    }

    fn compress(&self, stem: &str, file: File) -> Result<()> {
        let label = Label {
            schema: formats::SCHEMA,
            tree_sha256: self.sha256.clone(),
            facts: TreeFacts {
                stamp: self.stamp.clone(),
                ancestors: self.ancestors.clone(),
                warnings: Vec::new(),
                differences: self.differences.clone(),
                settings: Some(self.settings.clone()),
            },
        };
        let file = BufWriter::new(file);
        let mut tar = tar::Builder::new(GzBuilder::new().write(file, Compression::default()));
        let mut append = |name: &str, content: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            // Windows has no executable bit to read, so the content decides.
            header.set_mode(if content.starts_with(b"#!") { 0o755 } else { 0o644 });
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(self.stamp.source_date.as_second().unsigned_abs());
            tar.append_data(&mut header, format!("{stem}/{name}"), content)
        };
        append(FILE_NAME, &serde_json::to_vec_pretty(&label)?)?;
        for file in &self.files {
            ensure!(!process::was_interrupted(), "interrupted");
            append(&files::slashed(file), &fs::read(self.tree.join(file))?)?;
        }
        Ok(tar.into_inner()?.finish()?.flush()?)
    }
}
