//! Reads a compressed tar from start to end, which also checks its checksum.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use tar::EntryType;

use super::ArchiveEntry;
use super::limits::{self, BUFFER_SIZE, Damage, Limits, ReadFailure};
use crate::host::unpack;
use crate::model::ArchiveFormat;
use crate::model::tree::Node;

pub(super) fn members(
    path: &Path,
    format: ArchiveFormat,
) -> Result<Result<Vec<ArchiveEntry>, Damage>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let limits = Limits::for_archive(file.metadata()?.len());
    let stream =
        unpack::decompress(format.extension(), BufReader::with_capacity(BUFFER_SIZE, file))?;
    // Headers and padding are not counted as members, so the stream has a limit of its own.
    ReadFailure::split(read(stream.take(2 * limits.most_inflated), limits))
}

fn read(stream: impl Read, mut limits: Limits) -> Result<Vec<ArchiveEntry>, ReadFailure> {
    let mut archive = tar::Archive::new(stream);
    let mut buffer = vec![0; BUFFER_SIZE];
    let mut members = Vec::new();
    for entry in archive.entries().map_err(ReadFailure::damaged)? {
        let entry = entry.map_err(ReadFailure::damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        limits.admit(&name, size).map_err(ReadFailure::Damage)?;
        let target =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let mut member = ArchiveEntry::new(name, Node::File { size }, entry.header().mode().ok());
        match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => member.node = Node::Folder,
            EntryType::Symlink => member.node = Node::Symlink { target },
            // A hard link names its target from the top of the archive.
            EntryType::Link => {
                member.node = Node::Symlink { target: relative_to(&member.name, &target) }
            }
            // The record may come last, so every file is hashed.
            EntryType::Regular | EntryType::GNUSparse => {
                limits::unpack(&mut member, size, entry, true, &mut buffer)?
            }
            _ => member.bytes = Err("is a pipe or device; remove it".to_owned()),
        }
        members.push(member);
    }
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(ReadFailure::damaged)?;
    Ok(members)
}

/// The way from the folder of `link` to `target`.
fn relative_to(link: &str, target: &str) -> String {
    let (from, to): (Vec<&str>, Vec<&str>) =
        (link.split('/').collect(), target.split('/').collect());
    let shared = from[..from.len() - 1].iter().zip(&to).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - 1 - shared) + &to[shared..].join("/")
}
