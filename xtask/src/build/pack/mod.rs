//! Writes a folder as a reproducible archive, whose bytes depend only on the files' names, contents
//! and executable bits.

mod input;
mod tarball;
mod zip;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;

use crate::host::console::{Progress, Unit};

use crate::host::{digest, files, parallel};
use crate::model::ArchiveFormat;

/// zlib-rs starts lazy matching here, and is larger than zlib's default at any lower level.
const QUICK_LEVEL: u32 = 7;

#[derive(Debug)]
pub struct Packed {
    pub size: u64,
    pub sha256: String,
    pub members: Vec<Member>,
}

#[derive(Debug)]
pub struct Member {
    /// Below the top folder, with forward slashes.
    pub path: String,
    pub size: u64,
    pub packed_size: u64,
}

/// Packs `folder` as the one top folder of `out`, whose name decides the format. A symlink is
/// replaced by what it points to.
pub fn folder(folder: &Path, out: &Path) -> Result<Packed> {
    folder_on(parallel::cores(), folder, out)
}

/// [`folder`] on a given number of threads, which changes nothing but the time it takes.
pub fn folder_on(threads: NonZeroUsize, folder: &Path, out: &Path) -> Result<Packed> {
    let inputs = &input::list(folder, out)?;

    let total = inputs.iter().map(|input| input.size).sum();
    let progress = Progress::new("packing", total, Unit::Bytes);
    let format = ArchiveFormat::of_name(&files::name(out));
    let packed_sizes = files::write_with(out, |file| match format {
        ArchiveFormat::Zip => zip::write(threads, inputs, file, &progress),
        _ => tarball::write(format, inputs, file, &progress),
    })?;
    let members = inputs.iter().zip(packed_sizes).filter_map(|(input, packed_size)| {
        Some(Member { path: input.file_below_top()?.to_owned(), size: input.size, packed_size })
    });
    let members = members.collect();
    Ok(Packed { size: out.metadata()?.len(), sha256: digest::sha256_file(out)?, members })
}
