//! The fat binaries in a CUDA binary: one for each source file with kernels.
//!
//! NVIDIA does not document the entries. This reads what `cuobjdump --list-elf --list-ptx` shows.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::fields;

const MAGIC: u32 = 0xba55_ed50;
const PTX: u16 = 1;
const CUBIN: u16 = 2;

/// Compute capabilities, such as 89. The `a` of `sm_120a` is a flag, so that counts as 120.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FatBinary {
    pub native: BTreeSet<u32>,
    /// What the driver could compile at the first start, if it is as new as the toolkit.
    pub ptx: BTreeSet<u32>,
}

/// Each fat binary of a `.nv_fatbin` section.
pub fn fat_binaries(section: &[u8]) -> impl Iterator<Item = Result<FatBinary>> {
    fields::records(section, "fat binary", fat_binary)
}

fn fat_binary(bytes: &[u8]) -> Result<(FatBinary, u64)> {
    ensure!(fields::u32_at(bytes, 0)? == MAGIC, "it does not start with a fat binary's magic");
    let (header_size, size) = (fields::u16_at(bytes, 6)?.into(), fields::u64_at(bytes, 8)?);
    ensure!(header_size >= 16, "its header claims to be {header_size} bytes long");
    let mut entries = fields::slice(bytes, header_size, size)?;
    let mut found = FatBinary::default();
    while !entries.is_empty() {
        let header = fields::slice(entries, 0, fields::u32_at(entries, 4)?.into())?;
        let payload = fields::slice(entries, header.len() as u64, fields::u64_at(header, 8)?)?;
        let capability = fields::u32_at(header, 28)?;
        match fields::u16_at(header, 0)? {
            CUBIN if !payload.is_empty() => found.native.insert(capability),
            PTX if !payload.is_empty() => found.ptx.insert(capability),
            _ => false,
        };
        entries = &entries[header.len() + payload.len()..];
    }
    Ok((found, header_size + size))
}
