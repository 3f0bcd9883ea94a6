//! Inflates just the start of a zstd frame (RFC 8878).
//!
//! The decoder holds back a whole window of output, which for clang's frames is all of it. So it
//! is given a new frame, which ends after the first block.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use ruzstd::decoding::StreamingDecoder;

use super::fields;

pub const MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// A frame header with no size or checksum, and a window of 128 KiB, which holds any one block.
const PLAIN_HEADER: &[u8] = &[0, 7 << 3];
const IS_LAST_BLOCK: u8 = 1;
const REPEATED_BYTE_BLOCK: u32 = 1;

pub fn first_block(frame: &[u8]) -> Result<Vec<u8>> {
    ensure!(frame.starts_with(MAGIC), "it is not a zstd frame");
    let start = header_size(fields::slice(frame, 4, 1)?[0]);
    let header = fields::u32_at(frame, start)? & 0xff_ffff;
    let size = if header >> 1 & 3 == REPEATED_BYTE_BLOCK { 1 } else { header >> 3 };
    let mut block = fields::slice(frame, start, 3 + u64::from(size))?.to_vec();
    block[0] |= IS_LAST_BLOCK;
    let short_frame = [MAGIC, PLAIN_HEADER, &block].concat();
    let mut inflated = Vec::new();
    let mut decoder = StreamingDecoder::new(&*short_frame).map_err(|error| anyhow!("{error}"))?;
    decoder.read_to_end(&mut inflated)?;
    Ok(inflated)
}

/// The byte after the magic says which fields follow it.
fn header_size(flags: u8) -> u64 {
    let is_single_segment = flags & 0x20 != 0;
    let window = u64::from(!is_single_segment);
    let dictionary = [0, 1, 2, 4][usize::from(flags & 3)];
    let content_size = [u64::from(is_single_segment), 2, 4, 8][usize::from(flags >> 6)];
    5 + window + dictionary + content_size
}
