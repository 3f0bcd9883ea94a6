//! Inflates every member of a zip once, on every core, which checks each CRC.
//!
//! Members that a rule reads go to unnamed temporary files. No name from the zip reaches the file
//! system, and the heap stays small however large a library is.

use std::cmp::Reverse;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rayon::iter::{ParallelBridge, ParallelIterator};
use zip::{CompressionMethod, ZipArchive};

use super::limits::{self, BUFFER_SIZE, Damage, LONGEST_NAME, Limits, damaged};
use super::zip_headers::{self, End};
use super::{ArchiveEntry, Finding, Rule};
use crate::binary::Mapped;
use crate::host::files;
use crate::model::tree::Node;
use crate::usage_error;

const ZIP_EXTENSIONS: [&str; 4] = [".zip", ".whl", ".nupkg", ".sdlib"];

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) fn members(path: &Path, findings: &mut Vec<Finding>) -> Result<Vec<ArchiveEntry>> {
    let bytes = Mapped::open(path)?;
    let name = files::name(path);
    let is_named_as_zip = ZIP_EXTENSIONS.iter().any(|end| name.to_lowercase().ends_with(end));
    if !is_named_as_zip && !bytes.starts_with(b"PK") {
        return Err(usage_error!(
            "the gate does not read the format of {name}, only zip, tar.gz and tar.xz; unpack it, and gate the folder"
        ));
    }
    limits::admit_count(End::of(&bytes).map_or(0, |end| end.members))?;
    let unreadable = |error| format!("is not a readable zip ({error}); pack or download it again");
    let archive = ZipArchive::new(Cursor::new(&*bytes)).map_err(unreadable).map_err(Damage)?;
    let mut members = list(&archive, &bytes)?;
    if archive.has_duplicate_names() {
        let message =
            "has two members of one name, of which only one is unpacked; remove the other";
        findings.push(Finding::error(Rule::Archive, name, message));
    }
    inflate_all(&archive, &mut members)?;
    Ok(members)
}

/// The members as the directory states them, provided that it is safe to inflate so much.
fn list(archive: &Archive<'_>, bytes: &[u8]) -> Result<Vec<ArchiveEntry>, Damage> {
    let mut members = Vec::new();
    let mut limits = Limits::for_archive(bytes.len() as u64);
    let mut starts = Vec::new();
    for index in 0..archive.len() {
        let damage = |error| Damage(format!("has a damaged directory ({error}); pack it again"));
        let entry = archive.by_index_data(index).map_err(damage)?;
        let name = entry.name().map_err(damage)?.into_owned();
        limits.admit(&name, entry.size())?;
        if entry.is_symlink() {
            limits.admit_path("link target", entry.size() as usize, 1)?;
        }
        let node = if entry.is_dir() { Node::Folder } else { Node::File { size: entry.size() } };

        starts.push((entry.central_header_start(), entry.header_start(), entry.compressed_size()));
        members.push(ArchiveEntry::new(name, node, entry.unix_mode().filter(|&mode| mode != 0)));
    }
    if let Some((index, fault)) = zip_headers::first_fault(bytes, &starts) {
        let name = &members[index].name;
        let fault =
            format!("cannot be unpacked by Python's zipfile: {name} {fault}; pack it again");
        return Err(Damage(fault));
    }
    Ok(members)
}

fn inflate_all(archive: &Archive<'_>, members: &mut [ArchiveEntry]) -> Result<()> {
    let has_record = members.iter().any(ArchiveEntry::is_record);
    let mut queue: Vec<(usize, &mut ArchiveEntry)> = members.iter_mut().enumerate().collect();
    // The largest takes longest, so it starts first.
    queue.sort_by_key(|(_, member)| match member.node {
        Node::File { size } => Reverse(size),
        Node::Folder | Node::Symlink { .. } => Reverse(0),
    });
    let start = || (archive.clone(), vec![0; BUFFER_SIZE]);
    queue.into_iter().par_bridge().try_for_each_init(start, |(archive, buffer), (index, member)| {
        if let Err(error) = inflate(archive, index, member, has_record, buffer) {
            member.bytes = Err(error.downcast::<Damage>()?.0);
        }
        Ok(())
    })
}

/// Fills in the member's bytes and hash, or the target of a symlink.
fn inflate(
    archive: &mut Archive<'_>,
    index: usize,
    member: &mut ArchiveEntry,
    is_hashed: bool,
    buffer: &mut [u8],
) -> Result<()> {
    let entry = archive.by_index_data(index).map_err(damaged)?;
    let stated_size = entry.size();
    let is_symlink = entry.is_symlink();
    let method = entry.compression();
    ensure!(!entry.encrypted(), Damage("is encrypted; pack it without a password".to_owned()));
    if ![CompressionMethod::Stored, CompressionMethod::Deflated].contains(&method) {
        bail!(Damage(format!(
            "uses the compression method {method}, which not every unzip or Python can read; store or deflate it"
        )));
    }
    let mut reader = archive.by_index(index).map_err(damaged)?;
    if !is_symlink {
        return limits::unpack(member, stated_size, reader, is_hashed, buffer);
    }
    let mut target = Vec::new();
    reader.by_ref().take(LONGEST_NAME as u64).read_to_end(&mut target).map_err(damaged)?;
    member.node = Node::Symlink { target: String::from_utf8_lossy(&target).into_owned() };
    Ok(())
}
