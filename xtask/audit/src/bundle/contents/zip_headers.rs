//! Faults in a zip's headers that the `zip` crate forgives, and Python's `zipfile` does not.

/// Python refuses a member that asks for a later version of the format than 6.3.
const NEWEST_VERSION: u8 = 63;
const PATCHED_DATA: usize = 1 << 5;
const STRONG_ENCRYPTION: usize = 1 << 6;
const UTF8_NAME: usize = 1 << 11;
const LOCAL_HEADER_SIZE: usize = 30;
const CENTRAL_HEADER_SIZE: usize = 46;

/// A member's central header, its local header and the size of its data.
type Place = (u64, u64, u64);

/// The first member at fault, by its index in `places`.
pub fn first_fault(zip: &[u8], places: &[Place]) -> Option<(usize, &'static str)> {
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by_key(|&index| places[index].1);
    let directory = places.iter().map(|place| place.0).min()?;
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
