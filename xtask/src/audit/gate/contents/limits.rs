//! What every archive format shares: the limits on what is unpacked, and unpacking one member.

use std::io::{self, Read, Write};

use indicatif::HumanBytes;

use super::{SNIFFED_SIZE, is_worth_keeping};
use crate::binary::Mapped;

/// Why an archive or a member is unusable.
pub type Damage = String;

pub const BUFFER_SIZE: usize = 256 << 10;
pub const LONGEST_NAME: usize = 4096;
const MOST_MEMBERS: usize = 50_000;
const LARGEST_INFLATED_SIZE: u64 = 16 << 30;
/// An archive may inflate to this many times its size, or to [`ALWAYS_ALLOWED_SIZE`].
const LARGEST_RATIO: u64 = 100;
const ALWAYS_ALLOWED_SIZE: u64 = 256 << 20;

/// Counts an archive's members, so that a crafted one cannot fill the disk or the memory.
pub struct Limits {
    members: usize,
    inflated: u64,
    pub most_inflated: u64,
}

impl Limits {
    pub fn for_archive(size: u64) -> Self {
        let most_inflated =
            (size * LARGEST_RATIO).clamp(ALWAYS_ALLOWED_SIZE, LARGEST_INFLATED_SIZE);
        Self { members: 0, inflated: 0, most_inflated }
    }

    pub fn admit(&mut self, name: &str, size: u64) -> Result<(), Damage> {
        self.members += 1;
        self.inflated = self.inflated.saturating_add(size);
        if self.members > MOST_MEMBERS {
            Err(format!("has more members than the limit of {MOST_MEMBERS}"))
        } else if name.len() > LONGEST_NAME {
            Err(format!("has a name of {} bytes, past the limit of {LONGEST_NAME}", name.len()))
        } else if self.inflated > self.most_inflated {
            let limit = HumanBytes(self.most_inflated);
            Err(format!("inflates past the limit of {limit} for an archive of its size"))
        } else {
            Ok(())
        }
    }
}

pub enum ReadFailure {
    Damage(Damage),
    /// The fault is this machine's, and says nothing about the bundle.
    Disk(io::Error),
}

impl ReadFailure {
    pub fn damaged(error: impl std::fmt::Display) -> Self {
        Self::Damage(format!(
            "is damaged, or has a bad CRC ({error}); pack or download the archive again"
        ))
    }

    /// Separates the bundle's damage from this machine's failure.
    pub fn split<T>(outcome: Result<T, Self>) -> anyhow::Result<Result<T, Damage>> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Damage(damage)) => Ok(Err(damage)),
            Err(Self::Disk(error)) => {
                let folder = std::env::temp_dir();
                Err(anyhow::Error::new(error)
                    .context(format!("cannot unpack into {}", folder.display())))
            }
        }
    }
}

/// Reads a member to its end. Returns a copy in an unnamed temporary file, if a rule will read it.
pub fn unpack(
    name: &str,
    stated_size: u64,
    member: impl Read,
    buffer: &mut [u8],
) -> Result<Option<Mapped>, ReadFailure> {
    // Reading one byte more than is stated shows a false size, and limits what it can cost.
    let (mut reader, mut start) = (member.take(stated_size + 1), Vec::new());
    reader.by_ref().take(SNIFFED_SIZE).read_to_end(&mut start).map_err(ReadFailure::damaged)?;
    let mut copy = is_worth_keeping(name, &start)
        .then(tempfile::tempfile)
        .transpose()
        .map_err(ReadFailure::Disk)?;
    let (mut chunk, mut size) = (&start[..], 0);
    while !chunk.is_empty() {
        size += chunk.len() as u64;
        copy.as_mut().map_or(Ok(()), |copy| copy.write_all(chunk)).map_err(ReadFailure::Disk)?;
        let length = reader.read(buffer).map_err(ReadFailure::damaged)?;
        chunk = &buffer[..length];
    }
    if size != stated_size {
        return Err(ReadFailure::damaged(format!(
            "it does not inflate to its stated {stated_size} bytes"
        )));
    }
    copy.as_ref().map(Mapped::of).transpose().map_err(ReadFailure::Disk)
}
