//! Reads the fields of a header, failing where plain indexing would panic.

use std::ops::Range;

use anyhow::{Context, Result};

/// `size` bytes from `offset`, if `bytes` has them.
pub fn range(bytes: &[u8], offset: u64, size: u64) -> Result<Range<usize>> {
    let length = bytes.len();
    let end = offset.checked_add(size).filter(|&end| end <= length as u64).with_context(|| {
        format!("{size} bytes at offset {offset} run past the end, which is at {length}")
    })?;
    Ok(offset as usize..end as usize)
}

pub fn slice(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8]> {
    Ok(&bytes[range(bytes, offset, size)?])
}

pub fn u16_at(bytes: &[u8], offset: u64) -> Result<u16> {
    array(bytes, offset).map(u16::from_le_bytes)
}

pub fn u32_at(bytes: &[u8], offset: u64) -> Result<u32> {
    array(bytes, offset).map(u32::from_le_bytes)
}

pub fn u64_at(bytes: &[u8], offset: u64) -> Result<u64> {
    array(bytes, offset).map(u64::from_le_bytes)
}

fn array<const SIZE: usize>(bytes: &[u8], offset: u64) -> Result<[u8; SIZE]> {
    Ok(slice(bytes, offset, SIZE as u64)?.try_into()?)
}

/// The records of a section, with any zero padding between them skipped. `read` returns a record
/// and its size, which is never zero. The first error is the last item.
pub fn records<'a, Record>(
    mut section: &'a [u8],
    name: &'static str,
    read: impl Fn(&'a [u8]) -> Result<(Record, u64)>,
) -> impl Iterator<Item = Result<Record>> {
    (1..).map_while(move |number: u64| {
        while let Some(rest) = section.strip_prefix(&[0; 64]) {
            section = rest;
        }
        let start = &section[section.iter().position(|&byte| byte != 0)?..];
        section = &[];
        let record = read(start).and_then(|(record, size)| {
            section = &start[range(start, 0, size)?.end..];
            Ok(record)
        });
        Some(record.with_context(|| format!("{name} {number} is damaged")))
    })
}

/// Copies names out of a file. Any number of entries may point at one long string, so the total
/// is limited: otherwise a small file could fill the memory.
pub struct Names {
    bytes_left: usize,
}

impl Names {
    pub fn for_file(bytes: &[u8]) -> Self {
        Self { bytes_left: bytes.len().saturating_mul(8).min(256 << 20) }
    }

    pub fn copy(&mut self, name: &[u8]) -> Result<String> {
        let left = self.bytes_left.checked_sub(name.len() + 1);
        self.bytes_left = left.context("its names add up to many times its size")?;
        Ok(String::from_utf8_lossy(name).into_owned())
    }
}
