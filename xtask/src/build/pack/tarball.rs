//! Writes a tar.gz or a tar.xz.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use lzma_rust2::{XzOptions, XzWriter};
use tar::{Builder, EntryType, Header};

use super::QUICK_LEVEL;
use super::input::{Input, InputKind};
use crate::host::console::Progress;
use crate::model::ArchiveFormat;

/// The files are compressed together, so the packed sizes that this returns are shares by size.
pub fn write(
    format: ArchiveFormat,
    inputs: &[Input],
    out: File,
    progress: &Progress,
) -> Result<Vec<u64>> {
    let buffer = BufWriter::new(&out);
    if format == ArchiveFormat::TarXz {
        let xz = XzWriter::new(buffer, XzOptions::with_preset(6))?;
        write_tar(inputs, xz, progress)?.finish()?.flush()?;
    } else {
        let gzip = GzEncoder::new(buffer, Compression::new(QUICK_LEVEL));
        write_tar(inputs, gzip, progress)?.finish()?.flush()?;
    }
    let total = inputs.iter().map(|input| input.size).sum::<u64>().max(1);
    let ratio = out.metadata()?.len() as f64 / total as f64;
    Ok(inputs.iter().map(|input| (input.size as f64 * ratio) as u64).collect())
}

fn write_tar<Out: Write>(inputs: &[Input], out: Out, progress: &Progress) -> Result<Out> {
    let mut tar = Builder::new(out);
    for input in inputs {
        let mut header = Header::new_gnu();
        header.set_size(input.size);
        header.set_mode(input.mode());
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
        if input.kind == InputKind::EmptyFolder {
            header.set_entry_type(EntryType::Directory);
            tar.append_data(&mut header, &input.name, io::empty())?;
        } else {
            tar.append_data(&mut header, &input.name, input.open()?)?;
        }
        progress.advance(input.size);
    }
    Ok(tar.into_inner()?)
}
