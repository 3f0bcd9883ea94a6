//! Writes a reproducible `.tar.gz` or `.tar.xz`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::thread;

use anyhow::{Result, ensure};
use lzma_rust2::{XzOptions, XzWriter};
use tar::{Builder, EntryType, Header};

use super::input::{Input, InputKind};
use super::{Member, Packed, gzip};
use crate::host::digest::HashingWriter;
use crate::host::process;
use crate::model::ArchiveFormat;

pub fn write(
    threads: NonZeroUsize,
    format: ArchiveFormat,
    inputs: &[Input],
    out: impl Write,
) -> Result<Packed> {
    let mut out = HashingWriter::new(BufWriter::new(out));
    if format == ArchiveFormat::TarXz {
        write_tar(inputs, XzWriter::new(&mut out, XzOptions::with_preset(6))?)?.finish()?;
    } else {
        let (reader, writer) = io::pipe()?;
        thread::scope(|scope| {
            let writer = BufWriter::with_capacity(1 << 16, writer);
            let tar = scope.spawn(|| anyhow::Ok(write_tar(inputs, writer)?.flush()?));
            let compressed = gzip::compress(threads, reader, &mut out);
            compressed.and(tar.join().expect("writing a tar does not panic"))
        })?;
    }
    out.flush()?;
    // The files are compressed as one stream, so each is booked with a share by its size.
    let (size, total) = (out.written(), inputs.iter().map(|input| input.size).sum::<u64>().max(1));
    let members = inputs.iter().filter_map(|input| {
        let packed_size = (input.size as f64 * size as f64 / total as f64) as u64;
        Some(Member { path: input.file_below_top()?.to_owned(), size: input.size, packed_size })
    });
    Ok(Packed { size, members: members.collect(), sha256: out.finish() })
}

fn write_tar<W: Write>(inputs: &[Input], out: W) -> Result<W> {
    let mut tar = Builder::new(out);
    for input in inputs {
        ensure!(!process::was_interrupted(), "interrupted");
        let mut header = Header::new_gnu();
        header.set_size(input.size);
        header.set_mode(if input.kind == InputKind::File { 0o644 } else { 0o755 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
        if input.kind == InputKind::EmptyFolder {
            header.set_entry_type(EntryType::Directory);
            tar.append_data(&mut header, &input.name, io::empty())?;
        } else {
            tar.append_data(&mut header, &input.name, File::open(&input.location)?)?;
        }
    }
    Ok(tar.into_inner()?)
}
