//! The parts of a reproducible tar, and the `.tar.xz`, which is written on one core.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use lzma_rust2::{XzOptions, XzWriter};
use tar::{Builder, EntryType, Header};

use super::input::{Input, InputKind};
use super::{Member, Packed};
use crate::host::digest::HashingWriter;
use crate::host::process;

const BLOCK: usize = 512;
pub const END: [u8; 2 * BLOCK] = [0; 2 * BLOCK];

/// What precedes the file's bytes. A long name takes several blocks.
pub fn header(input: &Input) -> Result<Vec<u8>> {
    let mut header = Header::new_gnu();
    header.set_size(input.size);
    header.set_mode(if input.kind == InputKind::File { 0o644 } else { 0o755 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
    if input.kind == InputKind::EmptyFolder {
        header.set_entry_type(EntryType::Directory);
    }
    let mut tar = Builder::new(Vec::new());
    tar.append_data(&mut header, &input.name, io::empty())?;
    Ok(tar.get_ref().clone())
}

/// What fills the last block of so many bytes.
pub fn padding(size: u64) -> &'static [u8] {
    &END[..(size.next_multiple_of(BLOCK as u64) - size) as usize]
}

pub fn write_xz(inputs: &[Input], out: impl Write) -> Result<Packed> {
    let mut out = HashingWriter::new(BufWriter::new(out));
    let mut xz = XzWriter::new(&mut out, XzOptions::with_preset(6))?;
    for input in inputs {
        ensure!(!process::was_interrupted(), "interrupted");
        xz.write_all(&header(input)?)?;
        if input.kind != InputKind::EmptyFolder {
            let size = io::copy(&mut File::open(&input.location)?, &mut xz)?;
            ensure!(size == input.size, "{} changed meanwhile", input.location.display());
            xz.write_all(padding(size))?;
        }
    }
    xz.write_all(&END)?;
    xz.finish()?.flush()?;
    // The files are compressed as one stream, so each is booked with a share by its size.
    let (size, total) = (out.written(), inputs.iter().map(|input| input.size).sum::<u64>().max(1));
    let members = inputs.iter().filter_map(|input| {
        let packed_size = (input.size as f64 * size as f64 / total as f64) as u64;
        Some(Member { path: input.file_below_top()?.to_owned(), size: input.size, packed_size })
    });
    Ok(Packed { size, members: members.collect(), sha256: out.finish() })
}
