//! Reads a compressed tar from start to end, which also checks its checksum.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::HumanBytes;
use tar::EntryType;

use super::limits::{self, BUFFER_SIZE, Damage, Limits, damaged};
use super::{ArchiveEntry, tidy};
use crate::host::unpack::{self, Rationed};
use crate::model::ArchiveFormat;
use crate::model::tree::Node;

const LARGEST_HEADER: u64 = 1 << 20;

pub(super) fn members(path: &Path, format: ArchiveFormat) -> Result<Vec<ArchiveEntry>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let limits = Limits::for_archive(file.metadata()?.len());
    let stream =
        unpack::decompress(format.extension(), BufReader::with_capacity(BUFFER_SIZE, file))?;
    // Headers and padding are not counted as members, so the stream has a limit of its own.
    read(stream.take(2 * limits.most_inflated), limits)
}

fn read(stream: impl Read, mut limits: Limits) -> Result<Vec<ArchiveEntry>> {
    let allowance = &Cell::new(LARGEST_HEADER);
    let mut archive = tar::Archive::new(Rationed { stream, allowance });
    let mut buffer = vec![0; BUFFER_SIZE];
    // As when tar unpacks them, a later member replaces an earlier one of its name.
    let mut members: BTreeMap<String, ArchiveEntry> = BTreeMap::new();
    for entry in archive.entries().map_err(damaged)? {
        if allowance.replace(u64::MAX) == 0 {
            let limit = HumanBytes(LARGEST_HEADER);
            bail!(Damage(format!("has a name, link or header past the limit of {limit}")));
        }
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        let target =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let link = Node::Symlink { target: target.clone() };
        limits.admit(&name, size)?;
        limits.admit_link(&link)?;
        let mut member = ArchiveEntry::new(name, Node::File { size }, entry.header().mode().ok());
        let kind = entry.header().entry_type();
        match kind {
            EntryType::Directory => member.node = Node::Folder,
            EntryType::Symlink => member.node = link,
            // A hard link is the file that had that name at this point of the archive.
            EntryType::Link => match members.get(&tidy(&target)) {
                Some(file) => {
                    // Each name of a file is analysed, so each counts towards the size.
                    if let Node::File { size } = file.node {
                        limits.admit("", size)?;
                    }
                    member = ArchiveEntry { name: member.name, ..file.clone() };
                }
                None => {
                    member.bytes =
                        Err(format!("is a hard link to {target}, which does not come before it"))
                }
            },
            // The record may come last, so every file is hashed.
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                limits::unpack(&mut member, size, &mut entry, true, &mut buffer)?
            }
            _ => member.bytes = Err("is a pipe or device; remove it".to_owned()),
        }
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        if kind != EntryType::XGlobalHeader {
            // An unsafe name stays apart, so that it is reported.
            let is_unsafe =
                member.name.starts_with('/') || member.name.split('/').any(|step| step == "..");
            members
                .insert(if is_unsafe { member.name.clone() } else { tidy(&member.name) }, member);
        }
        allowance.set(LARGEST_HEADER);
    }
    io::copy(&mut archive.into_inner().stream, &mut io::sink()).map_err(damaged)?;
    Ok(members.into_values().collect())
}
