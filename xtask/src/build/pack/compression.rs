//! Chooses how hard a file is deflated, if at all.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use libdeflater::{CompressionLvl, Compressor};

use super::input::{Input, InputKind};
use crate::binary::Mapped;

/// zlib-rs starts lazy matching here, and is larger than zlib's default at any lower level.
pub const LEVEL: Compression = Compression::new(7);
/// libdeflate searches for the shortest encoding from this level on, at about 12 MB a second. The
/// higher levels take up to twice as long for 0.4% less.
const THOROUGH_LEVEL: i32 = 10;
/// A larger bundle would spend minutes on that search. Most of it is GPU code, which gains little.
pub const LARGEST_THOROUGH_BUNDLE: u64 = 512 << 20;

/// A file is cut into stretches, and judged by the middle of each.
const STRETCH_SIZE: u64 = 256 << 10;
const FEWEST_STRETCHES: u64 = 4;
const MOST_STRETCHES: u64 = 64;
const SAMPLE_SIZE: u64 = 32 << 10;
/// A file is stored unless deflate saves more than one part in this many.
const WORTHWHILE_SAVING: u64 = 50;

/// Judges by content, so that kpack archives and anything else already compressed are stored.
pub fn is_worthwhile(input: &Input) -> Result<bool> {
    if input.kind == InputKind::EmptyFolder {
        return Ok(false);
    }
    let file = Mapped::open(&input.location)?;
    let count = match input.size {
        0..=SAMPLE_SIZE => 1,
        size => (size / STRETCH_SIZE).clamp(FEWEST_STRETCHES, MOST_STRETCHES),
    };
    let stretch_size = input.size / count;
    let sample_size = stretch_size.min(SAMPLE_SIZE);
    let mut saving = 0;
    for index in 0..count {
        let start = index * stretch_size + (stretch_size - sample_size) / 2;
        let mut encoder = DeflateEncoder::new(Vec::new(), LEVEL);
        encoder.write_all(
            file.get(start as usize..(start + sample_size) as usize).unwrap_or_default(),
        )?;
        saving += sample_size.saturating_sub(encoder.finish()?.len() as u64);
        if saving > count * sample_size / WORTHWHILE_SAVING {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn deflate_thoroughly(bytes: &[u8]) -> Result<Vec<u8>> {
    let level = CompressionLvl::new(THOROUGH_LEVEL).expect("libdeflate has this level");
    let mut compressor = Compressor::new(level);
    let mut deflated = vec![0; compressor.deflate_compress_bound(bytes.len())];
    let length = compressor.deflate_compress(bytes, &mut deflated)?;
    deflated.truncate(length);
    Ok(deflated)
}
