//! What a Windows file imports.
//!
//! Windows follows each address wherever it leads, and delvewheel puts the names that it changes
//! in a section of its own. The `object` crate expects all names in one section.

use anyhow::{Context, Result};
use object::LittleEndian;
use object::read::pe::PeFile64;

use super::fields::{self, Names};
use super::{Import, Linkage, Need};

/// Marks an import by number. Any other entry is the address of a two-byte hint and a name.
const BY_ORDINAL: u64 = 1 << 63;

/// One library of an import table, as addresses.
struct Descriptor {
    name: u32,
    entries: u32,
    /// The list that the loader fills with the functions' addresses.
    slots: u32,
    linkage: Linkage,
}

/// Each import, with the place that receives its address.
type Slots = Vec<(u64, Import)>;

pub fn read(file: &PeFile64<'_>, names: &mut Names) -> Result<(Vec<Need>, Slots)> {
    let mut needs = Vec::new();
    let mut imports = Vec::new();
    for Descriptor { name, entries, slots, linkage } in descriptors(file)? {
        let library = text_at(file, name)?;
        needs.push(Need { name: names.copy(library)?, linkage });
        let entries = bytes_at(file, entries)?;
        for offset in (0..).step_by(8) {
            let name = match fields::u64_at(entries, offset).context("an import list")? {
                0 => break,
                entry if entry & BY_ORDINAL != 0 => format!("#{}", entry as u16),
                entry => names.copy(text_at(file, (entry as u32).saturating_add(2))?)?,
            };
            let library = Some(names.copy(library)?);
            let import = Import { name, library, version: None, weak: false };
            imports.push((u64::from(slots) + offset, import));
        }
    }
    Ok((needs, imports))
}

fn descriptors(file: &PeFile64<'_>) -> Result<Vec<Descriptor>> {
    let mut found = Vec::new();
    if let Some(table) = file.import_table()? {
        for descriptor in table.descriptors()? {
            let descriptor = descriptor?;
            let slots = descriptor.first_thunk.get(LittleEndian);
            let entries = match descriptor.original_first_thunk.get(LittleEndian) {
                // Some linkers write only the list that the loader overwrites.
                0 => slots,
                entries => entries,
            };
            let name = descriptor.name.get(LittleEndian);
            found.push(Descriptor { name, entries, slots, linkage: Linkage::Ordinary });
        }
    }
    if let Some(table) = file.delay_load_import_table()? {
        for descriptor in table.descriptors()? {
            let descriptor = descriptor?;
            found.push(Descriptor {
                name: descriptor.dll_name_rva.get(LittleEndian),
                entries: descriptor.import_name_table_rva.get(LittleEndian),
                slots: descriptor.import_address_table_rva.get(LittleEndian),
                linkage: Linkage::Delayed,
            });
        }
    }
    Ok(found)
}

/// From `address` to the end of its section.
fn bytes_at<'a>(file: &PeFile64<'a>, address: u32) -> Result<&'a [u8]> {
    (file.section_table().pe_data_at(file.data(), address))
        .with_context(|| format!("its import table points to {address:#x}, which is in no section"))
}

fn text_at<'a>(file: &PeFile64<'a>, address: u32) -> Result<&'a [u8]> {
    let bytes = bytes_at(file, address)?;
    Ok(&bytes[..memchr::memchr(0, bytes).context("a name in its import table has no end")?])
}
