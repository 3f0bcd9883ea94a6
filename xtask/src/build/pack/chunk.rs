//! Compression: whether a file is worth deflating, and how one chunk of it is deflated alone.

use std::ops::Range;

use anyhow::{Result, ensure};
use crc32fast::Hasher as Crc;
use flate2::{Compress, Compression, FlushCompress};

use super::input::Input;

const CHUNK_SIZE: u64 = 1 << 20;
/// How far back deflate can refer.
const WINDOW_SIZE: u64 = 32 << 10;
/// An empty last block. No chunk ends its stream, so each fits a zip and a gzip stream alike.
pub const END_OF_STREAM: [u8; 2] = [3, 0];
pub const LEVEL: Compression = Compression::new(6);
/// Lazy matching starts here. It saves 6% of a GPU code object, and 1% of anything else.
const KERNEL_LEVEL: Compression = Compression::new(7);
const KERNEL_EXTENSIONS: [&str; 2] = [".co", ".hsaco"];

/// A file is cut into stretches, and judged by the middle of each.
const STRETCH_SIZE: u64 = 256 << 10;
const FEWEST_STRETCHES: u64 = 4;
const MOST_STRETCHES: u64 = 64;
const SAMPLE_SIZE: u64 = 32 << 10;
/// A file is stored unless deflate saves more than one part in this many.
const WORTHWHILE_SAVING: u64 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// A zip states the CRC up front, as a streaming reader has no other way to find the end.
    Stored {
        crc: u32,
    },
    Deflated,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub input_size: u64,
    pub input_crc: Crc,
}

pub fn ranges(input: &Input) -> impl Iterator<Item = Range<u64>> + use<> {
    let size = input.size;
    (0..size.div_ceil(CHUNK_SIZE))
        .map(move |index| index * CHUNK_SIZE..size.min((index + 1) * CHUNK_SIZE))
}

pub fn encode(input: &Input, method: Method, range: Range<u64>) -> Result<Chunk> {
    // Priming with the bytes before the chunk keeps the result nearly as small as one stream's.
    let window_size = if method == Method::Deflated { range.start.min(WINDOW_SIZE) } else { 0 };
    let read = input.read(range.start - window_size..range.end)?;
    let (window, data) = read.split_at(usize::try_from(window_size)?);
    let mut input_crc = Crc::new();
    input_crc.update(data);
    let bytes =
        if method == Method::Deflated { deflate(level(input), window, data)? } else { read };
    Ok(Chunk { bytes, input_size: range.end - range.start, input_crc })
}

/// Judges by content, so that kpack archives and anything else already compressed are stored.
pub fn choose_method(input: &Input) -> Result<Method> {
    if samples_shrink(input)? {
        return Ok(Method::Deflated);
    }
    let mut crc = Crc::new();
    for range in ranges(input) {
        crc.update(&input.read(range)?);
    }
    Ok(Method::Stored { crc: crc.finalize() })
}

fn samples_shrink(input: &Input) -> Result<bool> {
    let count = match input.size {
        0..=SAMPLE_SIZE => 1,
        size => (size / STRETCH_SIZE).clamp(FEWEST_STRETCHES, MOST_STRETCHES),
    };
    let stretch_size = input.size / count;
    let sample_size = stretch_size.min(SAMPLE_SIZE);
    let wanted_saving = count * sample_size / WORTHWHILE_SAVING;
    let mut saving = 0;
    for index in 0..count {
        let start = index * stretch_size + (stretch_size - sample_size) / 2;
        let sample = input.read(start..start + sample_size)?;
        let deflated = deflate(LEVEL, &[], &sample)?;
        saving += sample.len().saturating_sub(deflated.len()) as u64;
        if saving > wanted_saving {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn level(input: &Input) -> Compression {
    let is_kernel = KERNEL_EXTENSIONS.iter().any(|extension| input.name.ends_with(extension));
    if is_kernel { KERNEL_LEVEL } else { LEVEL }
}

pub fn deflate(level: Compression, window: &[u8], data: &[u8]) -> Result<Vec<u8>> {
    // Always a new compressor: what a reused one remembers would depend on the thread count.
    let mut compressor = Compress::new(level, false);
    if !window.is_empty() {
        compressor.set_dictionary(window)?;
    }
    // zlib's bound for any settings, so that one call always suffices.
    let mut output = Vec::with_capacity(data.len() + data.len() / 8 + data.len() / 64 + 64);
    // A sync flush ends on a byte boundary and leaves the stream open for the next chunk.
    compressor.compress_vec(data, &mut output, FlushCompress::Sync)?;
    let is_whole = compressor.total_in() >= data.len() as u64 && output.len() < output.capacity();
    ensure!(is_whole, "deflate outgrew its bound");
    Ok(output)
}
