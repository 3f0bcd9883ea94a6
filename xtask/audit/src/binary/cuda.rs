//! The fat binaries in a CUDA binary: one for each source file with kernels.
//!
//! NVIDIA does not document the entries. This reads what `cuobjdump --list-elf --list-ptx` shows.

use anyhow::{Result, ensure};
use object::{Object, ObjectSection};

use super::fields;
use crate::model::{Gfx, GpuCode};

const MAGIC: u32 = 0xba55_ed50;
/// COFF cuts `.nv_fatbin` to eight characters.
const SECTION: &str = ".nv_fatb";
const PTX: u16 = 1;
const CUBIN: u16 = 2;
const SPECIFIC: u64 = 1 << 20;

/// The code for one card in a fat binary.
pub struct Entry {
    pub capability: u32,
    pub is_ptx: bool,
    /// The `a` form, which runs on no later card.
    pub is_specific: bool,
}

/// Each fat binary of a `.nv_fatbin` section. The `a` of `sm_120a` is a flag, so that counts as sm_120.
pub fn fat_binaries(section: &[u8]) -> impl Iterator<Item = Result<GpuCode>> {
    fields::records(section, "fat binary", entries).map(|entries| {
        let mut code = GpuCode::default();
        for entry in entries? {
            let names = if entry.is_ptx { &mut code.portable } else { &mut code.native };
            names.insert(Gfx::Nvidia(entry.capability).to_string());
        }
        Ok(code)
    })
}

/// All the code in an ELF or COFF object file.
pub fn entries_of_object(bytes: &[u8]) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    // The parser does not know every kind of object, such as those for link-time optimisation.
    if memchr::memmem::find(bytes, SECTION.as_bytes()).is_none() {
        return Ok(found);
    }
    for section in object::File::parse(bytes)?.sections() {
        if section.name()?.starts_with(SECTION) {
            for unit in fields::records(section.data()?, "fat binary", entries) {
                found.extend(unit?);
            }
        }
    }
    Ok(found)
}

fn entries(bytes: &[u8]) -> Result<(Vec<Entry>, u64)> {
    ensure!(fields::u32_at(bytes, 0)? == MAGIC, "it does not start with a fat binary's magic");
    let header_size = fields::u16_at(bytes, 6)?.into();
    let size = fields::u64_at(bytes, 8)?;
    ensure!(header_size >= 16, "its header claims to be {header_size} bytes long");
    let mut rest = fields::slice(bytes, header_size, size)?;
    let mut found = Vec::new();
    while !rest.is_empty() {
        let header = fields::slice(rest, 0, fields::u32_at(rest, 4)?.into())?;
        let payload = fields::slice(rest, header.len() as u64, fields::u64_at(header, 8)?)?;
        let kind = fields::u16_at(header, 0)?;
        let capability = fields::u32_at(header, 28)?;
        if [PTX, CUBIN].contains(&kind) && !payload.is_empty() {
            let is_specific = fields::u64_at(header, 40).is_ok_and(|flags| flags & SPECIFIC != 0);
            found.push(Entry { capability, is_ptx: kind == PTX, is_specific });
        }
        rest = &rest[header.len() + payload.len()..];
    }
    Ok((found, header_size + size))
}
