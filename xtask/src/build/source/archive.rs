//! Writes the source archive that all legs share, and reads any source archive.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::{Compression, GzBuilder};

use super::user_tree::UserTree;
use super::{Source, naming, store, tree};
use crate::config::Config;
use crate::formats;
use crate::formats::source_archive::{self, Label, TreeFacts};
use crate::host::{Workspace, console, digest, files, process};

pub fn obtain(config: &Config, workspace: &Workspace, archive: &Path) -> Result<Source> {
    let (sha256, user_tree) = (digest::sha256_file(archive)?, UserTree::new(config)?);
    store::find_or_prepare(workspace, &["archive", &sha256, &user_tree.cache_key()], |root| {
        console::note(format!("unpacking {}", archive.display()));
        tree::extract(archive, None, root)?;
        let Some(label) = read_label(root)? else {
            let stamp = naming::stamp_without_history(&sha256);
            let mut description = TreeFacts::new(stamp, Vec::new());
            user_tree.compare(&dunce::canonicalize(root)?, &mut description)?;
            description.add_changes(Vec::new(), user_tree.patch(root)?);
            return Ok(description);
        };
        ensure!(
            tree::sha256(root, &tree::list(root, &BTreeSet::new())?)? == label.tree_sha256,
            "{} is damaged, or was edited after `source` wrote it; fetch it again, or remove \
             its {} to build it as a local source",
            archive.display(),
            source_archive::FILE_NAME
        );
        files::remove(&root.join(source_archive::FILE_NAME))?;
        Ok(label.description)
    })
}

pub fn read_label(root: &Path) -> Result<Option<Label>> {
    let path = root.join(source_archive::FILE_NAME);
    path.is_file().then(|| files::read_json(&path)).transpose()
}

impl Source {
    /// Writes `sd-<tag>-source.tar.gz` into `folder`. Equal sources give equal bytes on any host.
    pub fn write_archive(&self, folder: &Path) -> Result<PathBuf> {
        let stem = format!("sd-{}-source", self.stamp.tag);
        let path = folder.join(format!("{stem}.tar.gz"));
        files::write_with(&path, |file| self.compress(&stem, file))?;
        Ok(path)
    }

    fn compress(&self, stem: &str, file: File) -> Result<()> {
        let listed = self.files()?;
        listed.iter().try_for_each(|file| tree::require_inside(&self.tree, file))?;
        let label = Label {
            schema: formats::SCHEMA,
            tree_sha256: tree::sha256(&self.tree, &listed)?,
            description: TreeFacts {
                differences: self.differences.clone(),
                linked: self.linked,
                settings: self.settings.clone(),
                ..TreeFacts::new(self.stamp.clone(), self.ancestors.clone())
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
        append(source_archive::FILE_NAME, &serde_json::to_vec_pretty(&label)?)?;
        for file in &listed {
            ensure!(!process::was_interrupted(), "interrupted");
            append(&files::slashed(file), &fs::read(self.tree.join(file))?)?;
        }
        Ok(tar.into_inner()?.finish()?.flush()?)
    }
}
