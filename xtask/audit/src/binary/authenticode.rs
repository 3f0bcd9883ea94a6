//! Compares a PE file with the digest in its Authenticode signature. Who signed it plays no part.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Reader, SliceReader};
use object::read::pe::PeFile64;
use object::{LittleEndian, pe};

use super::{fields, hash};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authenticode {
    Absent,
    Intact,
    /// The file's bytes are not the ones that were signed.
    Altered,
    Unreadable(String),
}

/// Offsets from the `PE` signature of the two header fields that signing changes.
const CHECKSUM: Range<usize> = 88..92;
const TABLE_ENTRY: Range<usize> = 168..176;
/// The length, revision and type that precede the signature in the certificate table.
const ENTRY_HEADER: u64 = 8;

pub fn read(file: &PeFile64<'_>) -> Authenticode {
    let directory = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY);
    // Unlike the other directories, this one gives an offset in the file.
    let Some((offset, size @ 1..)) = directory.map(|entry| entry.address_range()) else {
        return Authenticode::Absent;
    };
    match matches(file, offset.into(), size.into()) {
        Ok(true) => Authenticode::Intact,
        Ok(false) => Authenticode::Altered,
        Err(error) => Authenticode::Unreadable(error.to_string()),
    }
}

fn matches(file: &PeFile64<'_>, offset: u64, size: u64) -> Result<bool> {
    let bytes = file.data();
    let table = fields::range(bytes, offset, size)?;
    let signature = fields::slice(bytes, offset + ENTRY_HEADER, size.saturating_sub(ENTRY_HEADER))?;
    let (algorithm, signed) = signed_digest(signature)?;
    let header = file.dos_header().e_lfanew.get(LittleEndian) as usize;
    let covered = [
        0..header + CHECKSUM.start,
        header + CHECKSUM.end..header + TABLE_ENTRY.start,
        header + TABLE_ENTRY.end..table.start,
        table.end..bytes.len(),
    ];
    let parts: Option<Vec<&[u8]>> = covered.into_iter().map(|part| bytes.get(part)).collect();
    Ok(algorithm(&parts.context("it overlaps the headers")?) == signed)
}

fn signed_digest(signature: &[u8]) -> Result<(hash::Algorithm, &[u8])> {
    let content_info = AnyRef::decode(&mut SliceReader::new(signature)?)?;
    let signed_data = descend(content_info, &[1, 0])?;
    let digest_info = descend(signed_data, &[2, 1, 0, 1])?;
    let identifier: ObjectIdentifier = descend(digest_info, &[0, 0])?.try_into()?;
    let algorithm = match identifier.to_string().as_str() {
        "1.3.14.3.2.26" => hash::SHA1,
        "2.16.840.1.101.3.4.2.1" => hash::SHA256,
        "2.16.840.1.101.3.4.2.2" => hash::SHA384,
        "2.16.840.1.101.3.4.2.3" => hash::SHA512,
        other => bail!("it uses the unknown digest {other}"),
    };
    Ok((algorithm, descend(digest_info, &[1])?.value()))
}

/// Takes the child with each index in turn.
fn descend<'a>(mut value: AnyRef<'a>, indexes: &[usize]) -> Result<AnyRef<'a>> {
    for &index in indexes {
        let mut children = SliceReader::new(value.value())?;
        for _ in 0..=index {
            value = children.decode()?;
        }
    }
    Ok(value)
}
