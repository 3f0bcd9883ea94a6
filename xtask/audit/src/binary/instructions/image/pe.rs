//! Reads a Windows program or DLL.

use anyhow::Result;
use object::{Object, ObjectSection, SectionKind};

use super::{Image, SCORE_FUNCTION, name, words};
use crate::binary::fields::{u16_at, u32_at, u64_at};

// These are places in the header's list of directories.
const EXPORTS: u64 = 0;
const IMPORTS: u64 = 1;
const UNWIND_TABLE: u64 = 3;
const RELOCATIONS: u64 = 5;
const LOAD_CONFIGURATION: u64 = 10;

const IMAGE_FILE_MACHINE_AMD64: u16 = 0x8664;
const IMAGE_REL_BASED_DIR64: u16 = 10;
const UNW_FLAG_CHAININFO: u8 = 4 << 3;
/// Where the load configuration points to the description of a hybrid file.
const CHPE_METADATA: u64 = 0xc8;
const CHPE_RANGE_X64: u32 = 2;

pub fn read<'a>(file: &object::File<'a>, bytes: &'a [u8], image: &mut Image<'a>) -> Result<()> {
    let base = file.relative_address_base();
    // Offsets have 32 bits, so with this no sum of the two overflows.
    anyhow::ensure!(base < 1 << 62, "its base address is impossible");
    image.windows_base = Some(base);
    for section in file.sections() {
        let loaded = (section.address(), section.data()?);
        image.memory.insert(loaded.0, loaded.1);
        image.code.extend((section.kind() == SectionKind::Text).then_some(loaded));
    }
    let optional_header = u64::from(u32_at(bytes, 0x3c)?) + 24;
    image.is_x64 = u16_at(bytes, optional_header - 20)? == IMAGE_FILE_MACHINE_AMD64;
    let directory = |index: u64, image: &Image<'a>| -> Result<&'a [u8]> {
        if index >= u32_at(bytes, optional_header + 108)?.into() {
            return Ok(&[]);
        }
        let entry = optional_header + 112 + 8 * index;
        Ok(image.table(address_at(base, bytes, entry)?, u32_at(bytes, entry + 4)?.into()))
    };
    read_exports(base, directory(EXPORTS, image)?, image)?;
    read_imports(base, directory(IMPORTS, image)?, image)?;
    read_unwind_table(base, directory(UNWIND_TABLE, image)?, image)?;
    read_relocations(base, directory(RELOCATIONS, image)?, image)?;
    read_code_map(base, directory(LOAD_CONFIGURATION, image)?, image)?;
    image.on_loading.push(file.entry());
    // A function that calls nothing has no unwind entry.
    image.starts.extend(image.exports.iter().chain(image.pointers.values()));
    Ok(())
}

fn address_at(base: u64, bytes: &[u8], offset: u64) -> Result<u64> {
    Ok(base + u64::from(u32_at(bytes, offset)?))
}

fn read_exports(base: u64, directory: &[u8], image: &mut Image<'_>) -> Result<()> {
    if directory.is_empty() {
        return Ok(());
    }
    let table = |place, count, width: u64| -> Result<&[u8]> {
        let size = u64::from(u32_at(directory, count)?) * width;
        Ok(image.table(address_at(base, directory, place)?, size))
    };
    let (functions, names, indices) = (table(28, 20, 4)?, table(32, 24, 4)?, table(36, 24, 2)?);
    for entry in functions.chunks_exact(4) {
        image.exports.push(address_at(base, entry, 0)?);
    }
    for (entry, index) in names.chunks_exact(4).zip(indices.chunks_exact(2)) {
        let name = name(image.bytes_at(address_at(base, entry, 0)?));
        let function = image.exports.get(usize::from(u16_at(index, 0)?));
        if name == SCORE_FUNCTION {
            image.on_loading.extend(function);
        } else if name.starts_with(b"??$") || memchr::memmem::find(name, b"<lambda_").is_some() {
            image.inline_exports.extend(function);
        }
    }
    Ok(())
}

fn read_imports(base: u64, directory: &[u8], image: &mut Image<'_>) -> Result<()> {
    let mut tables = Vec::new();
    for library in directory.chunks_exact(20).take_while(|entry| entry[12..16] != [0; 4]) {
        tables.push(address_at(base, library, 16)?);
    }
    tables.sort_unstable();
    let mut slot = 0;
    for table in tables {
        // Tables that overlap are read only once.
        slot = table.max(slot);
        // Until it is loaded, each slot holds the offset of a two-byte hint and a name.
        while let Some(offset) = image.word_at(slot).filter(|&it| it != 0) {
            image.add_import(slot, name(image.bytes_at(offset.wrapping_add(base + 2))));
            slot += 8;
        }
    }
    Ok(())
}

fn read_unwind_table(base: u64, table: &[u8], image: &mut Image<'_>) -> Result<()> {
    for entry in table.chunks_exact(if image.is_x64 { 12 } else { 8 }) {
        // MSVC describes one function in several entries, of which the later ones are chained.
        let is_continuation = image.is_x64
            && (image.bytes_at(address_at(base, entry, 8)?).first())
                .is_some_and(|flags| flags & UNW_FLAG_CHAININFO != 0);
        image.starts.extend((!is_continuation).then_some(address_at(base, entry, 0)?));
    }
    Ok(())
}

fn read_relocations(base: u64, mut table: &[u8], image: &mut Image<'_>) -> Result<()> {
    while let Ok(size @ 8..) = u32_at(table, 4)
        && let Some((block, rest)) = table.split_at_checked(size as usize)
    {
        let page = address_at(base, block, 0)?;
        for entry in block[8..].as_chunks().0.iter().map(|&it| u16::from_le_bytes(it)) {
            if entry >> 12 == IMAGE_REL_BASED_DIR64 {
                let place = page + u64::from(entry & 0xfff);
                image.pointers.extend(words(place, image.table(place, 8)));
            }
        }
        table = rest;
    }
    Ok(())
}

/// An ARM64X file holds both Arm and x64 code, and has a map of which is where.
fn read_code_map(base: u64, configuration: &[u8], image: &mut Image<'_>) -> Result<()> {
    let Ok(address @ 1..) = u64_at(configuration, CHPE_METADATA) else { return Ok(()) };
    let metadata = image.bytes_at(address);
    let size = u64::from(u32_at(metadata, 8)?) * 8;
    for range in image.table(address_at(base, metadata, 4)?, size).chunks_exact(8) {
        // The two lowest bits of the offset are the kind of code.
        let (offset, length) = (u32_at(range, 0)?, u32_at(range, 4)?);
        if (offset & 3 == CHPE_RANGE_X64) != image.is_x64 {
            let start = base + u64::from(offset & !3);
            image.holes.push(start..start + u64::from(length));
        }
    }
    Ok(())
}
