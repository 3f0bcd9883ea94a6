//! Chooses how hard a file is deflated, if at all.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::DeflateEncoder;

use super::input::Input;

const LEVEL: Compression = Compression::new(6);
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

/// Judges by content, so that kpack archives and anything else already compressed are stored.
pub fn choose(input: &Input) -> Result<Compression> {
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
        encoder.write_all(&input.read(start..start + sample_size)?)?;
        saving += sample_size.saturating_sub(encoder.finish()?.len() as u64);
        if saving > count * sample_size / WORTHWHILE_SAVING {
            let is_kernel = KERNEL_EXTENSIONS.iter().any(|ending| input.name.ends_with(ending));
            return Ok(if is_kernel { KERNEL_LEVEL } else { LEVEL });
        }
    }
    Ok(Compression::none())
}
