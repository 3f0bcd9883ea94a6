//! Writes a zip. Threads deflate each file into a zip of its own, from which it is then copied.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Cursor, Read, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use libdeflater::{CompressionLvl, Compressor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZipArchive, ZipWriter};

use super::QUICK_LEVEL;
use super::input::{BUFFER_SIZE, Input, InputKind};
use crate::host::console::Progress;
use crate::host::parallel;
use crate::host::partial::Scratch;

/// The header precedes the data, so this leaves room for a file that deflate enlarges.
const ZIP64_MEMBER_SIZE: u64 = (4 << 30) - (64 << 20);
/// libdeflate searches for the shortest encoding from this level on, at about 12 MB a second. The
/// higher levels take up to twice as long for 0.4% less.
const THOROUGH_LEVEL: u32 = 10;
/// A larger bundle would spend minutes on that search.
const LARGEST_THOROUGH_BUNDLE: u64 = 512 << 20;
/// libdeflate needs a whole file in memory, so zlib-rs deflates a larger one as a stream.
const LARGEST_IN_MEMORY: u64 = 512 << 20;

/// Returns the packed size of each input.
pub fn write(
    threads: NonZeroUsize,
    inputs: &[Input],
    out: File,
    progress: &Progress,
) -> Result<Vec<u64>> {
    let scratch = Scratch::new()?;
    let total: u64 = inputs.iter().map(|input| input.size).sum();
    let level = if total <= LARGEST_THOROUGH_BUNDLE { THOROUGH_LEVEL } else { QUICK_LEVEL };
    // The largest takes longest, so it must not start last.
    let mut jobs = Vec::from_iter(inputs.iter().enumerate());
    jobs.retain(|(_, input)| input.kind != InputKind::EmptyFolder);
    jobs.sort_by_key(|(_, input)| Reverse(input.size));
    let part_path = |index: usize| scratch.path().join(index.to_string());
    parallel::map(threads, &jobs, |&(index, input)| {
        if input.size <= LARGEST_IN_MEMORY {
            deflate_in_memory(input, level, &part_path(index))?;
        } else {
            deflate_as_stream(input, &part_path(index))?;
        }
        progress.advance(input.size);
        Ok(())
    })?;

    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_SIZE, out));
    let mut packed_sizes = vec![0; inputs.len()];
    for (index, input) in inputs.iter().enumerate() {
        if input.kind == InputKind::EmptyFolder {
            zip.add_directory(&input.name, options(input))?;
            continue;
        }
        let file = File::open(part_path(index))?;
        let mut part = ZipArchive::new(BufReader::with_capacity(BUFFER_SIZE, file))?;
        let member = part.by_index_raw(0)?;
        // What is compressed already, as a kpack archive is, unpacks faster if it is stored.
        if member.compressed_size() < input.size - input.size / 50 {
            packed_sizes[index] = member.compressed_size();
            zip.raw_copy_file_rename(member, &input.name)?;
        } else {
            zip.start_file(&input.name, options(input))?;
            packed_sizes[index] = io::copy(&mut input.open()?, &mut zip)?;
        }
    }
    zip.finish()?.flush()?;
    Ok(packed_sizes)
}

fn deflate_as_stream(input: &Input, path: &Path) -> Result<()> {
    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_SIZE, File::create(path)?));
    let options = options(input).compression_method(CompressionMethod::Deflated);
    zip.start_file("file", options.compression_level(Some(QUICK_LEVEL.into())))?;
    io::copy(&mut input.open()?, &mut zip)?;
    Ok(zip.finish()?.flush()?)
}

/// The zip crate takes deflated bytes only from another zip. So they are stored in the part, whose
/// directory record is then corrected to describe the original file.
fn deflate_in_memory(input: &Input, level: u32, path: &Path) -> Result<()> {
    const METHOD: usize = 10;
    const CRC: usize = 16;
    const SIZE: usize = 24;
    const DEFLATE: u16 = 8;
    let mut bytes = Vec::new();
    input.open()?.read_to_end(&mut bytes)?;
    let level = CompressionLvl::new(level as i32).expect("libdeflate has this level");
    let mut compressor = Compressor::new(level);
    let mut deflated = vec![0; compressor.deflate_compress_bound(bytes.len())];
    let length = compressor.deflate_compress(&bytes, &mut deflated)?;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("file", options(input))?;
    zip.write_all(&deflated[..length])?;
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
