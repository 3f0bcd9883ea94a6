//! Writes a tar.gz on every core, or a tar.xz on one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::{Result, ensure};
use flate2::{Compress, Compression, Crc, FlushCompress};
use lzma_rust2::{XzOptions, XzWriter};
use tar::{Builder, EntryType, Header};

use super::compression;
use super::input::{Input, InputKind};
use crate::host::console::Progress;
use crate::host::parallel;

const BLOCK: usize = 512;
const END_OF_TAR: [u8; 2 * BLOCK] = [0; 2 * BLOCK];
/// Deflate, with no name and no time, from an unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// How far back deflate can refer.
const WINDOW_SIZE: u64 = 32 << 10;
/// Bounds the memory that compressed pieces take.
const PIECES_AT_ONCE: usize = 64;

/// Threads deflate the pieces of the tar, which are joined into one stream. Several gzip streams
/// would be simpler, but Python's streaming reader stops after the first.
///
/// Returns the packed size of each input.
pub fn write_gz(
    threads: NonZeroUsize,
    inputs: &[Input],
    out: File,
    progress: &Progress,
) -> Result<Vec<u64>> {
    let levels = parallel::map(threads, inputs, compression::choose)?;
    let mut pieces = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        pieces.extend(input.pieces().map(|range| (index, range)));
    }
    let mut out = BufWriter::new(out);
    out.write_all(&GZIP_HEADER)?;
    let mut crc = Crc::new();
    let mut packed_sizes = vec![0; inputs.len()];
    for batch in pieces.chunks(PIECES_AT_ONCE) {
        let deflated = parallel::map(threads, batch, |(index, range)| {
            progress.advance(range.end - range.start);
            let input = &inputs[*index];
            let piece = tar_piece(input, range)?;
            let mut crc = Crc::new();
            crc.update(&piece);
            // With the bytes before the piece, the result is nearly as small as from one thread.
            let window = input.read(range.start.saturating_sub(WINDOW_SIZE)..range.start)?;
            Ok((deflate(levels[*index], &window, &piece, FlushCompress::Sync)?, crc))
        })?;
        for ((index, _), (bytes, piece_crc)) in batch.iter().zip(deflated) {
            out.write_all(&bytes)?;
            crc.combine(&piece_crc);
            packed_sizes[*index] += bytes.len() as u64;
        }
    }
    let end = deflate(Compression::default(), &[], &END_OF_TAR, FlushCompress::Finish)?;
    crc.update(&END_OF_TAR);
    out.write_all(&[&end[..], &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat())?;
    out.flush()?;
    Ok(packed_sizes)
}

/// The files are compressed together, so the packed sizes that this returns are shares by size.
pub fn write_xz(inputs: &[Input], out: File, progress: &Progress) -> Result<Vec<u64>> {
    let mut xz = XzWriter::new(BufWriter::new(&out), XzOptions::with_preset(6))?;
    for input in inputs {
        for range in input.pieces() {
            xz.write_all(&tar_piece(input, &range)?)?;
            progress.advance(range.end - range.start);
        }
    }
    xz.write_all(&END_OF_TAR)?;
    xz.finish()?.flush()?;
    let total = inputs.iter().map(|input| input.size).sum::<u64>().max(1);
    let ratio = out.metadata()?.len() as f64 / total as f64;
    Ok(inputs.iter().map(|input| (input.size as f64 * ratio) as u64).collect())
}

/// A file's first piece starts with its header, and its last is padded to a whole block.
fn tar_piece(input: &Input, range: &Range<u64>) -> Result<Vec<u8>> {
    let mut piece = if range.start == 0 { header(input)? } else { Vec::new() };
    piece.extend(input.read(range.clone())?);
    piece.resize(piece.len().next_multiple_of(BLOCK), 0);
    Ok(piece)
}

/// A long name takes several blocks.
fn header(input: &Input) -> Result<Vec<u8>> {
    let mut header = Header::new_gnu();
    header.set_size(input.size);
    header.set_mode(input.mode());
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

/// A sync flush ends on a byte boundary, and leaves the stream open for the next piece.
fn deflate(
    level: Compression,
    window: &[u8],
    data: &[u8],
    flush: FlushCompress,
) -> Result<Vec<u8>> {
    // Always a new compressor: what a reused one remembers would depend on the thread count.
    let mut compressor = Compress::new(level, false);
    if !window.is_empty() {
        compressor.set_dictionary(window)?;
    }
    // zlib's bound for any settings, so that one call always suffices.
    let mut output = Vec::with_capacity(data.len() + data.len() / 8 + data.len() / 64 + 64);
    compressor.compress_vec(data, &mut output, flush)?;
    let is_whole = compressor.total_in() >= data.len() as u64 && output.len() < output.capacity();
    ensure!(is_whole, "deflate outgrew its bound");
    Ok(output)
}
