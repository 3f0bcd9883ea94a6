//! Writes a zip. Threads deflate each file into a zip of its own, from which it is then copied.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZipArchive, ZipWriter};

use super::compression;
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
    // The largest takes longest, so it must not start last.
    let mut jobs = Vec::from_iter(inputs.iter().enumerate());
    jobs.sort_by_key(|(_, input)| Reverse(input.size));
    let mut parts = parallel::map(threads, &jobs, |&(index, input)| {
        let level = compression::choose(input)?;
        if level == Compression::none() {
            return Ok((index, None));
        }
        let path = scratch.path().join(index.to_string());
        deflate(input, level, &path, progress)?;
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
            input.copy_to(&mut zip, progress)?;
        }
        packed_sizes.push(packed_size);
    }
    zip.finish()?.flush()?;
    Ok(packed_sizes)
}

fn deflate(input: &Input, level: Compression, path: &Path, progress: &Progress) -> Result<()> {
    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_SIZE, File::create(path)?));
    let options = options(input).compression_method(CompressionMethod::Deflated);
    zip.start_file("file", options.compression_level(Some(level.level().into())))?;
    input.copy_to(&mut zip, progress)?;
    Ok(zip.finish()?.flush()?)
}

/// Unix is stated on every host, so that readers honour the modes.
fn options(input: &Input) -> SimpleFileOptions {
    SimpleFileOptions::DEFAULT
        .compression_method(CompressionMethod::Stored)
        .system(System::Unix)
        .unix_permissions(input.mode())
        .large_file(input.size >= ZIP64_MEMBER_SIZE)
}
