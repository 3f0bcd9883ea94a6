//! Reads an unpacked bundle. Symlinks are listed, and not followed.

use std::fs;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use super::{ArchiveEntry, is_worth_keeping};
use crate::binary::Mapped;
use crate::host::files;
use crate::model::tree::Node;

pub(super) fn members(folder: &Path) -> Result<Vec<ArchiveEntry>> {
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
        members.push(ArchiveEntry { name, node, bytes });
    }
    Ok(members)
}
