//! Reads an unpacked bundle. Symlinks are listed, and not followed.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rayon::iter::{IntoParallelRefMutIterator, ParallelIterator};
use walkdir::WalkDir;

use super::limits::Limits;
use super::{ArchiveEntry, is_worth_keeping};
use crate::binary::Mapped;
use crate::host::{digest, files};
use crate::model::tree::Node;

pub(super) fn members(folder: &Path) -> Result<Vec<ArchiveEntry>> {
    let mut limits = Limits::for_archive(0);
    let mut members = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let name = files::slashed(entry.path().strip_prefix(folder)?);
        let (node, bytes) = match entry.file_type() {
            kind if kind.is_dir() => (Node::Folder, Ok(None)),
            kind if kind.is_symlink() => {
                (Node::Symlink { target: files::slashed(&fs::read_link(entry.path())?) }, Ok(None))
            }
            kind if kind.is_file() => {
                let bytes = Mapped::open(entry.path())?;
                let node = Node::File { size: bytes.len() as u64 };
                (node, Ok(is_worth_keeping(&name, &bytes).then_some(bytes)))
            }
            // Opening a pipe would wait for ever.
            _ => (Node::File { size: 0 }, Err("is a pipe, socket or device; remove it".to_owned())),
        };
        // Nothing is inflated, so sizes do not count.
        limits.admit(&name, 0)?;
        limits.admit_link(&node)?;
        #[cfg(unix)]
        let mode = Some(std::os::unix::fs::MetadataExt::mode(&fs::symlink_metadata(entry.path())?));
        #[cfg(not(unix))]
        let mode = None;
        members.push(ArchiveEntry { bytes, ..ArchiveEntry::new(name, node, mode) });
    }
    if members.iter().any(ArchiveEntry::is_record) {
        let is_file = |entry: &&mut ArchiveEntry| {
            matches!(entry.node, Node::File { .. }) && entry.bytes.is_ok()
        };
        members.par_iter_mut().filter(is_file).try_for_each(|member| {
            digest::sha256_file(&folder.join(&member.name)).map(|hash| member.sha256 = Some(hash))
        })?;
    }
    Ok(members)
}
