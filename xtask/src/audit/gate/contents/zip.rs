//! Inflates every member of a zip once, on every core, which checks each CRC.
//!
//! Members that a rule reads go to unnamed temporary files. No name from the zip reaches the file
//! system, and the heap stays small however large a library is.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use zip::{CompressionMethod, ZipArchive};

use super::{Finding, Member, Rule, SNIFFED_SIZE, is_worth_keeping};
use crate::binary::Mapped;
use crate::host::{files, parallel};
use crate::model::tree::Node;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Why a zip or a member is unusable. A failure of this machine is an `anyhow::Error` instead.
type Damage = String;

const MOST_MEMBERS: usize = 50_000;
const LARGEST_INFLATED_SIZE: u64 = 16 << 30;
/// A zip may inflate to this many times its size, or to [`ALWAYS_ALLOWED_SIZE`].
const LARGEST_RATIO: u64 = 100;
const ALWAYS_ALLOWED_SIZE: u64 = 256 << 20;
const LONGEST_NAME: usize = 4096;
const BUFFER_SIZE: usize = 256 << 10;

pub(super) fn members(
    path: &Path,
    findings: &mut Vec<Finding>,
) -> Result<Result<Vec<Member>, Damage>> {
    let bytes = Mapped::open(path)?;
    let listed = ZipArchive::new(Cursor::new(&*bytes))
        .map_err(|error| format!("is not a readable zip ({error}); pack or download it again"))
        .and_then(|archive| Ok((list(&archive, bytes.len() as u64)?, archive)));
    let (mut members, archive) = match listed {
        Ok(listed) => listed,
        Err(damage) => return Ok(Err(damage)),
    };
    if archive.has_duplicate_names() {
        let message =
            "has two members of one name, of which only one is unpacked; remove the other";
        findings.push(Finding::error(Rule::Archive, files::name(path), message));
    }
    inflate_all(&archive, &mut members)?;
    Ok(Ok(members))
}

/// The members as the directory states them, provided that it is safe to inflate so much.
fn list(archive: &Archive<'_>, zip_size: u64) -> Result<Vec<Member>, Damage> {
    if archive.len() > MOST_MEMBERS {
        return Err(format!("has {} members, past the limit of {MOST_MEMBERS}", archive.len()));
    }
    let (mut members, mut total) = (Vec::new(), 0_u64);
    for index in 0..archive.len() {
        let damage = |error| format!("has a damaged directory ({error}); pack it again");
        let entry = archive.by_index_data(index).map_err(damage)?;
        let name = entry.name().map_err(damage)?.into_owned();
        if name.len() > LONGEST_NAME {
            return Err(format!(
                "has a name of {} bytes, past the limit of {LONGEST_NAME}",
                name.len()
            ));
        }
        let node = if entry.is_dir() { Node::Folder } else { Node::File { size: entry.size() } };
        total = total.saturating_add(entry.size());
        members.push(Member { name, node, bytes: Ok(None) });
    }
    let limit = (zip_size * LARGEST_RATIO).clamp(ALWAYS_ALLOWED_SIZE, LARGEST_INFLATED_SIZE);
    if total > limit {
        let (total, limit) = (HumanBytes(total), HumanBytes(limit));
        return Err(format!(
            "inflates to {total}, past the limit of {limit} for a zip of its size"
        ));
    }
    Ok(members)
}

fn inflate_all(archive: &Archive<'_>, members: &mut [Member]) -> Result<()> {
    let mut queue: Vec<(usize, &mut Member)> = members.iter_mut().enumerate().collect();
    // The largest takes longest, so it starts first.
    queue.sort_by_key(|(_, member)| match member.node {
        Node::File { size } => Reverse(size),
        Node::Folder | Node::Symlink { .. } => Reverse(0),
    });
    let queue = Mutex::new(queue.into_iter());
    let next = || queue.lock().expect("taking an item cannot panic").next();
    let work = || -> Result<()> {
        let (mut archive, mut buffer) = (archive.clone(), vec![0; BUFFER_SIZE]);
        while let Some((index, member)) = next() {
            member.bytes = match inflate(&mut archive, index, member, &mut buffer) {
                Ok(copy) => Ok(copy.as_ref().map(Mapped::of).transpose()?),
                Err(Failure::Damage(damage)) => Err(damage),
                Err(Failure::Disk(error)) => {
                    let folder = std::env::temp_dir();
                    return Err(error).context(format!("cannot unpack into {}", folder.display()));
                }
            };
        }
        Ok(())
    };
    let cores = parallel::cores().get();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("inflating cannot panic"))
    })
}

enum Failure {
    Damage(Damage),
    Disk(io::Error),
}

impl Failure {
    fn damaged(error: impl std::fmt::Display) -> Self {
        Self::Damage(format!(
            "is damaged, or has a bad CRC ({error}); pack or download the zip again"
        ))
    }
}

/// Returns a copy of the member if it is worth keeping, and notes a symlink's target.
fn inflate(
    archive: &mut Archive<'_>,
    index: usize,
    member: &mut Member,
    buffer: &mut [u8],
) -> Result<Option<File>, Failure> {
    let entry = archive.by_index_data(index).map_err(Failure::damaged)?;
    let (stated_size, is_symlink, method) = (entry.size(), entry.is_symlink(), entry.compression());
    if entry.encrypted() {
        return Err(Failure::Damage("is encrypted; pack it without a password".to_owned()));
    }
    if ![CompressionMethod::Stored, CompressionMethod::Deflated].contains(&method) {
        return Err(Failure::Damage(format!(
            "uses the compression method {method}, which Studio's Python may lack; store or deflate it"
        )));
    }
    // One byte more than is stated shows a lie, and bounds its cost.
    let mut reader = archive.by_index(index).map_err(Failure::damaged)?.take(stated_size + 1);
    let mut start = Vec::new();
    let start_size = if is_symlink { LONGEST_NAME as u64 } else { SNIFFED_SIZE };
    reader.by_ref().take(start_size).read_to_end(&mut start).map_err(Failure::damaged)?;
    if is_symlink {
        member.node = Node::Symlink { target: String::from_utf8_lossy(&start).into_owned() };
    }
    let is_kept = !is_symlink && is_worth_keeping(&member.name, &start);
    let mut copy = is_kept.then(tempfile::tempfile).transpose().map_err(Failure::Disk)?;
    let (mut chunk, mut size) = (&start[..], 0);
    while !chunk.is_empty() {
        size += chunk.len() as u64;
        copy.as_mut().map_or(Ok(()), |copy| copy.write_all(chunk)).map_err(Failure::Disk)?;
        let length = reader.read(buffer).map_err(Failure::damaged)?;
        chunk = &buffer[..length];
    }
    if size != stated_size {
        return Err(Failure::damaged(format!(
            "it does not inflate to its stated {stated_size} bytes"
        )));
    }
    Ok(copy)
}
