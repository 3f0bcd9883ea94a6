//! Writes one gzip stream on every core, in the same way as a zip's member.

use std::io::{Read, Write};
use std::iter;
use std::num::NonZeroUsize;

use anyhow::Result;
use crc32fast::Hasher as Crc;
use flate2::FlushCompress;

use super::chunk::{CHUNK_SIZE, LEVEL, WINDOW_SIZE, deflate};
use crate::host::parallel;

/// Deflate, with no name and no time, from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub fn compress(
    threads: NonZeroUsize,
    mut input: impl Read + Send,
    mut out: impl Write,
) -> Result<()> {
    let (mut window, mut crc, mut size) = (Vec::new(), Crc::new(), 0_u32);
    let chunks = iter::from_fn(|| {
        let mut data = Vec::new();
        match input.by_ref().take(CHUNK_SIZE).read_to_end(&mut data) {
            Ok(0) => None,
            Ok(length) => {
                crc.update(&data);
                size = size.wrapping_add(length as u32);
                let end = data[length.saturating_sub(WINDOW_SIZE as usize)..].to_vec();
                Some(Ok((std::mem::replace(&mut window, end), data)))
            }
            Err(error) => Some(Err(error)),
        }
    });
    let encode = |chunk: std::io::Result<(Vec<u8>, Vec<u8>)>| {
        let (window, data) = chunk?;
        deflate(LEVEL, &window, &data, FlushCompress::Sync)
    };
    out.write_all(&HEADER)?;
    parallel::map(threads, chunks, encode, |encoded| {
        for bytes in encoded {
            out.write_all(&bytes?)?;
        }
        anyhow::Ok(())
    })?;
    out.write_all(&deflate(LEVEL, &[], &[], FlushCompress::Finish)?)?;
    Ok(out.write_all(&[crc.finalize().to_le_bytes(), size.to_le_bytes()].concat())?)
}
