//! Writes a zip. Threads deflate each file into a zip of its own, from which it is then copied.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Cursor, Read, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZipArchive, ZipWriter};

use super::compression::{self, LARGEST_THOROUGH_BUNDLE, LEVEL};
use super::input::{Input, InputKind};
use crate::host::console::Progress;
use crate::host::parallel;
use crate::host::partial::Scratch;

/// The header precedes the data, so this leaves room for a file that deflate enlarges.
const ZIP64_MEMBER_SIZE: u64 = (4 << 30) - (64 << 20);
const BUFFER_SIZE: usize = 256 << 10;

/// Returns the packed size of each input.
pub fn write(
    threads: NonZeroUsize,
    inputs: &[Input],
    out: File,
    progress: &Progress,
) -> Result<Vec<u64>> {
    let scratch = Scratch::new()?;
    let total: u64 = inputs.iter().map(|input| input.size).sum();
    let write_part = if total <= LARGEST_THOROUGH_BUNDLE { thorough_part } else { quick_part };
    // The largest takes longest, so it must not start last.
    let mut jobs = Vec::from_iter(inputs.iter().enumerate());
    jobs.sort_by_key(|(_, input)| Reverse(input.size));
    let mut parts = parallel::map(threads, &jobs, |&(index, input)| {
        if !compression::is_worthwhile(input)? {
            return Ok((index, None));
        }
        let path = scratch.path().join(index.to_string());
        write_part(input, &path, progress)?;
        Ok((index, Some(path)))
    })?;
    parts.sort();

    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_SIZE, out));
    let mut packed_sizes = Vec::new();
    for (input, (_, part)) in inputs.iter().zip(parts) {
        let mut packed_size = input.size;
        if let Some(part) = part {
            let mut part =
                ZipArchive::new(BufReader::with_capacity(BUFFER_SIZE, File::open(part)?))?;
            let member = part.by_index_raw(0)?;
            packed_size = member.compressed_size();
            zip.raw_copy_file_rename(member, &input.name)?;
        } else if input.kind == InputKind::EmptyFolder {
            zip.add_directory(&input.name, options(input))?;
        } else {
            zip.start_file(&input.name, options(input))?;
            io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, input.open(progress)?), &mut zip)?;
        }
        packed_sizes.push(packed_size);
    }
    zip.finish()?.flush()?;
    Ok(packed_sizes)
}

fn quick_part(input: &Input, path: &Path, progress: &Progress) -> Result<()> {
    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_SIZE, File::create(path)?));
    let options = options(input).compression_method(CompressionMethod::Deflated);
    zip.start_file("file", options.compression_level(Some(LEVEL.level().into())))?;
    io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, input.open(progress)?), &mut zip)?;
    Ok(zip.finish()?.flush()?)
}

/// The zip crate takes deflated bytes only from another zip. So they are stored in the part, whose
/// directory record is then corrected to describe the original file.
fn thorough_part(input: &Input, path: &Path, progress: &Progress) -> Result<()> {
    const METHOD: usize = 10;
    const CRC: usize = 16;
    const SIZE: usize = 24;
    const DEFLATE: u16 = 8;
    let mut bytes = Vec::new();
    input.open(progress)?.read_to_end(&mut bytes)?;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("file", options(input))?;
    zip.write_all(&compression::deflate_thoroughly(&bytes)?)?;
    let mut part = zip.finish()?.into_inner();
    let start = ZipArchive::new(Cursor::new(&part))?.central_directory_start();
    let record = &mut part[usize::try_from(start)?..];
    record[METHOD..][..2].copy_from_slice(&DEFLATE.to_le_bytes());
    record[CRC..][..4].copy_from_slice(&libdeflater::crc32(&bytes).to_le_bytes());
    record[SIZE..][..4].copy_from_slice(&u32::try_from(bytes.len())?.to_le_bytes());
    Ok(fs::write(path, part)?)
}

/// Unix is stated on every host, so that readers honour the modes.
fn options(input: &Input) -> SimpleFileOptions {
    SimpleFileOptions::DEFAULT
        .compression_method(CompressionMethod::Stored)
        .system(System::Unix)
        .unix_permissions(input.mode())
        .large_file(input.size >= ZIP64_MEMBER_SIZE)
}
