//! What every archive format shares: the limits on what is unpacked, and unpacking one member.

use std::fmt;
use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

use super::{ArchiveEntry, SNIFFED_SIZE, is_worth_keeping};
use crate::binary::Mapped;
use crate::host::digest::HashingWriter;
use crate::model::tree::Node;

/// Why an archive or a member is unusable. Any other error is this machine's failure, and says
/// nothing about the bundle.
#[derive(Debug)]
pub struct Damage(pub String);

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

pub fn damaged(error: impl fmt::Display) -> Damage {
    Damage(format!("is damaged, or has a bad CRC ({error}); pack or download the archive again"))
}

pub const BUFFER_SIZE: usize = 256 << 10;
pub const LONGEST_NAME: usize = 4096;
const DEEPEST_NAME: usize = 32;
/// Each folder above a member is kept under its whole path, so a name costs its length times its depth.
const NAME_BUDGET: usize = 32 << 20;
const MOST_MEMBERS: u64 = 50_000;
const LARGEST_INFLATED_SIZE: u64 = 16 << 30;
/// An archive may inflate to this many times its size, or to [`ALWAYS_ALLOWED_SIZE`].
const LARGEST_RATIO: u64 = 100;
const ALWAYS_ALLOWED_SIZE: u64 = 256 << 20;

/// Counts an archive's members, so that a crafted one cannot fill the disk or the memory.
pub struct Limits {
    members: u64,
    inflated: u64,
    name_cost: usize,
    pub most_inflated: u64,
}

impl Limits {
    pub fn for_archive(size: u64) -> Self {
        let most_inflated =
            (size * LARGEST_RATIO).clamp(ALWAYS_ALLOWED_SIZE, LARGEST_INFLATED_SIZE);
        Self { members: 0, inflated: 0, name_cost: 0, most_inflated }
    }

    pub fn admit(&mut self, name: &str, size: u64) -> Result<(), Damage> {
        self.members += 1;
        self.inflated = self.inflated.saturating_add(size);
        admit_count(self.members)?;
        if self.inflated > self.most_inflated {
            let limit = HumanBytes(self.most_inflated);
            return Err(Damage(format!(
                "inflates past the limit of {limit} for an archive of its size"
            )));
        }
        self.admit_path("name", name.len(), name.split('/').count())
    }

    pub fn admit_link(&mut self, node: &Node) -> Result<(), Damage> {
        let Node::Symlink { target } = node else { return Ok(()) };
        self.admit_path("link target", target.len(), target.split('/').count())
    }

    pub fn admit_path(&mut self, kind: &str, length: usize, depth: usize) -> Result<(), Damage> {
        self.name_cost = self.name_cost.saturating_add(length.saturating_mul(depth));
        let fault = if length > LONGEST_NAME {
            format!("has a {kind} of {length} bytes, past the limit of {LONGEST_NAME}")
        } else if depth > DEEPEST_NAME {
            format!("has a {kind} that is {depth} folders deep, past the limit of {DEEPEST_NAME}")
        } else if self.name_cost > NAME_BUDGET {
            let limit = HumanBytes(NAME_BUDGET as u64);
            format!("has so many long and deep names that they pass the limit of {limit}")
        } else {
            return Ok(());
        };
        Err(Damage(fault))
    }
}

pub fn admit_count(members: u64) -> Result<(), Damage> {
    if members > MOST_MEMBERS {
        return Err(Damage(format!("has more members than the limit of {MOST_MEMBERS}")));
    }
    Ok(())
}

/// Reads a member to its end. If a rule will read it, it is copied to an unnamed temporary file.
pub fn unpack(
    entry: &mut ArchiveEntry,
    stated_size: u64,
    member: impl Read,
    is_hashed: bool,
    buffer: &mut [u8],
) -> Result<()> {
    let failure = || format!("cannot unpack into {}", std::env::temp_dir().display());
    let mut hasher = is_hashed.then(|| HashingWriter::new(io::sink()));
    // Reading one byte more than is stated shows a false size, and limits what it can cost.
    let mut reader = member.take(stated_size + 1);
    let mut start = Vec::new();
    reader.by_ref().take(SNIFFED_SIZE).read_to_end(&mut start).map_err(damaged)?;
    let is_kept = is_worth_keeping(&entry.name, &start);
    let mut copy = is_kept.then(tempfile::tempfile).transpose().with_context(failure)?;
    let mut chunk = &start[..];
    let mut size = 0;
    while !chunk.is_empty() {
        size += chunk.len() as u64;
        if let Some(hasher) = &mut hasher {
            hasher.write_all(chunk)?;
        }
        if let Some(copy) = &mut copy {
            copy.write_all(chunk).with_context(failure)?;
        }
        let length = reader.read(buffer).map_err(damaged)?;
        chunk = &buffer[..length];
    }
    let fault = format_args!("it does not inflate to its stated {stated_size} bytes");
    ensure!(size == stated_size, damaged(fault));
    entry.sha256 = hasher.map(HashingWriter::finish);
    entry.bytes = Ok(copy.as_ref().map(Mapped::of).transpose().with_context(failure)?);
    Ok(())
}
