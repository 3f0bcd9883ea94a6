//! Faults in a zip's headers that the `zip` crate forgives, and Python's `zipfile` does not.

use std::ops::Range;

use memchr::memmem;

/// Python refuses a member that asks for a later version of the format than 6.3.
const NEWEST_VERSION: u8 = 63;
const PATCHED_DATA: usize = 1 << 5;
const STRONG_ENCRYPTION: usize = 1 << 6;
const UTF8_NAME: usize = 1 << 11;
const LOCAL_HEADER_SIZE: usize = 30;
const CENTRAL_HEADER_SIZE: usize = 46;
const END_SIZE: usize = 22;
/// Of the record for large archives and its locator, which come just before the usual one.
const ZIP64_END_SIZE: usize = 76;

/// A member's central header, its local header and the size of its data.
type Place = (u64, u64, u64);

/// What the record at the end of a zip states.
pub struct End {
    pub members: u64,
    directory: Range<u64>,
}

impl End {
    pub fn of(zip: &[u8]) -> Option<Self> {
        // Only a comment of up to 64 KiB may follow the record.
        let tail = zip.len().saturating_sub(END_SIZE + (1 << 16));
        let short = tail + memmem::rfind(&zip[tail..], b"PK\x05\x06")?;
        let number = |at: usize, size: usize| {
            Some(zip.get(at..at + size)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
        };
        let long =
            short.checked_sub(ZIP64_END_SIZE).filter(|&at| zip[at..].starts_with(b"PK\x06\x06"));
        let (end, members, size) = match long {
            Some(at) => (at as u64, number(at + 32, 8)?, number(at + 40, 8)?),
            None => (short as u64, number(short + 10, 2)?, number(short + 12, 4)?),
        };
        Some(Self { members, directory: end.checked_sub(size)?..end })
    }
}

/// The first member at fault, by its index in `places`.
pub fn first_fault(zip: &[u8], places: &[Place]) -> Option<(usize, &'static str)> {
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by_key(|&index| places[index].1);
    let directory = places.iter().map(|place| place.0).min()?;
    // Python finds the directory by its stated size, and reads members until that is used up.
    let (last, &(last_start, ..)) = places.iter().enumerate().max_by_key(|(_, place)| place.0)?;
    let header = zip.get(last_start as usize..)?;
    let lengths = [28, 30, 32].into_iter().filter_map(|offset| u16_at(header, offset));
    let end = last_start + (CENTRAL_HEADER_SIZE + lengths.sum::<usize>()) as u64;
    if End::of(zip).is_none_or(|stated| stated.directory != (directory..end)) {
        return Some((last, "ends a directory that has another size than the archive states"));
    }
    let limits = order.iter().skip(1).map(|&next| places[next].1).chain([directory]);
    order.iter().zip(limits).find_map(|(&index, limit)| {
        let verdict =
            check(zip, places[index], limit).unwrap_or(Err("has a header that is cut short"));
        Some((index, verdict.err()?))
    })
}

/// `limit` is where the next member, or the directory, starts.
fn check(
    zip: &[u8],
    (central, local, size): Place,
    limit: u64,
) -> Option<Result<(), &'static str>> {
    let (central, header) = (zip.get(central as usize..)?, zip.get(local as usize..)?);
    let (name, rest) =
        central.get(CENTRAL_HEADER_SIZE..)?.split_at_checked(u16_at(central, 28)?)?;
    let local_name = header.get(LOCAL_HEADER_SIZE..)?.get(..u16_at(header, 26)?)?;
    let data = local + (LOCAL_HEADER_SIZE + local_name.len() + u16_at(header, 28)?) as u64;
    let (flags, is_utf8) = (u16_at(central, 8)?, u16_at(central, 8)? & UTF8_NAME != 0);
    let is_decoded_alike = name.is_ascii() || is_utf8 == (u16_at(header, 6)? & UTF8_NAME != 0);
    Some(Err(if central[6] > NEWEST_VERSION {
        "asks for a newer version of the zip format"
    } else if flags & (PATCHED_DATA | STRONG_ENCRYPTION) != 0 {
        "is marked as patched or encrypted"
    } else if is_utf8 && str::from_utf8(name).is_err() {
        "has a name that is marked as UTF-8, and is not"
    } else if name != local_name || !is_decoded_alike {
        "has another name in its own header than in the directory"
    } else if !is_whole(rest.get(..u16_at(central, 30)?)?) {
        "has a damaged extra field"
    } else if data.saturating_add(size) > limit {
        "overlaps what follows it"
    } else {
        return Some(Ok(()));
    }))
}

/// An extra field is a run of records, each with its length after a two-byte id.
fn is_whole(mut extra: &[u8]) -> bool {
    while let Some(length) = u16_at(extra, 2) {
        let Some(rest) = extra.get(4 + length..) else { return false };
        extra = rest;
    }
    true
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?).into())
}
