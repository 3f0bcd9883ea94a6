//! Tensile's catalogues and their parts: MessagePack, which hipBLASLt also compresses with zlib.
//!
//! A bundle holds hundreds of megabytes of them, so the values are stepped over and never built.

use std::collections::BTreeSet;
use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use flate2::bufread::ZlibDecoder;

/// The start of every part's name.
const PART_PREFIX: &[u8] = b"TensileLibrary_";
/// Enough for a value's header and the longest file name.
const LOOKAHEAD: usize = 264;
const WINDOW_SIZE: u64 = 256 << 10;
/// These two limit the time and the memory that a small compressed file can cost.
const LARGEST_INFLATED: u64 = 1 << 30;
const MOST_PARTS: usize = 1 << 16;

/// Checks that `bytes` hold one whole map, and returns the names of the parts that it refers to.
pub fn parts(bytes: &[u8], is_compressed: bool) -> Result<BTreeSet<String>> {
    ensure!(!bytes.is_empty(), "it is empty");
    match is_compressed {
        true => walk(ZlibDecoder::new(bytes).take(LARGEST_INFLATED)),
        false => walk(bytes),
    }
}

fn walk(mut source: impl Read) -> Result<BTreeSet<String>> {
    let mut window = Vec::new();
    let mut is_last = refill(&mut window, 0, &mut source)?;
    let is_map = matches!(window.first(), Some(0x81..=0x8f | 0xde | 0xdf));
    ensure!(is_map, "it does not start with a MessagePack map");
    let mut walk = Walk { values_left: 1, parts: BTreeSet::new() };
    loop {
        let end = if is_last { window.len() } else { window.len() - LOOKAHEAD };
        // With this padding, a header that is cut short reads as a value that runs past the end.
        let padding = if is_last { LOOKAHEAD } else { 0 };
        window.resize(window.len() + padding, 0);
        let used = walk.step_over(&window, end)?;
        window.truncate(window.len() - padding);
        ensure!(walk.values_left == 0 || !is_last, "it is cut short");
        is_last = refill(&mut window, used, &mut source)?;
        if walk.values_left == 0 {
            ensure!(window.is_empty(), "other bytes follow its end");
            return Ok(walk.parts);
        }
    }
}

/// Drops `used` bytes, which may be more than the window has, and reads on. Says if that was all.
fn refill(window: &mut Vec<u8>, used: usize, source: &mut impl Read) -> Result<bool> {
    let beyond = used.saturating_sub(window.len()) as u64;
    window.drain(..used.min(window.len()));
    let skipped = io::copy(&mut source.take(beyond), &mut io::sink())?;
    ensure!(skipped == beyond, "it is cut short");
    window.reserve(WINDOW_SIZE as usize);
    Ok((source.take(WINDOW_SIZE).read_to_end(window)? as u64) < WINDOW_SIZE)
}

struct Walk {
    /// A map or an array adds its members to this count, so nesting needs no stack.
    values_left: u64,
    parts: BTreeSet<String>,
}

impl Walk {
    /// Steps over the values that start before `end`, and returns where the next one starts.
    ///
    /// This runs unoptimised, so the common cases make no calls.
    fn step_over(&mut self, window: &[u8], end: usize) -> Result<usize> {
        let mut at = 0;
        while at < end && self.values_left > 0 {
            let marker = window[at];
            let (size, members) = match marker {
                0x00..=0x7f | 0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => (1, 0),
                0xa0..=0xaf => (1 + (marker & 0x1f) as usize, 0),
                0x80..=0x8f => (1, 2 * (marker & 0xf) as u64),
                0x90..=0x9f => (1, (marker & 0xf) as u64),
                0xcc | 0xd0 => (2, 0),
                0xcd | 0xd1 => (3, 0),
                0xca | 0xce | 0xd2 => (5, 0),
                0xcb | 0xcf | 0xd3 => (9, 0),
                0xb0..=0xbf => (self.text(window, at, 1, (marker & 0x1f) as usize)?, 0),
                0xd9 => (self.text(window, at, 2, window[at + 1] as usize)?, 0),
                _ => rare_value(&window[at..])?,
            };
            at += size;
            self.values_left = self.values_left - 1 + members;
        }
        // One window cannot make the count overflow, but many could.
        ensure!(self.values_left <= u32::MAX.into(), "it claims billions of values");
        Ok(at)
    }

    /// Notes a string that names a part, and returns the string's size with its header.
    fn text(&mut self, window: &[u8], at: usize, header: usize, length: usize) -> Result<usize> {
        let start = at + header;
        if window[start] == PART_PREFIX[0] && window[start..][..length].starts_with(PART_PREFIX) {
            self.parts.insert(String::from_utf8_lossy(&window[start..][..length]).into_owned());
            ensure!(self.parts.len() <= MOST_PARTS, "it names over {MOST_PARTS} parts");
        }
        Ok(header + length)
    }
}

/// The size of the value that `bytes` start with, less its members, and the number of those.
fn rare_value(bytes: &[u8]) -> Result<(usize, u64)> {
    let count = |width| bytes[1..=width].iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    Ok(match bytes[0] {
        0xdc => (3, count(2) as u64),
        0xdd => (5, count(4) as u64),
        0xde => (3, 2 * count(2) as u64),
        0xdf => (5, 2 * count(4) as u64),
        0xc4 => (2 + count(1), 0),
        0xc5 | 0xda => (3 + count(2), 0),
        0xc6 | 0xdb => (5 + count(4), 0),
        marker => bail!("it has a value of type {marker:#x}, which Tensile does not write"),
    })
}
