//! Reads one slice of a macOS program or library.

use anyhow::Result;
use object::read::macho::MachOFile64;
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind,
    SymbolIndex, macho,
};

use super::{Image, SCORE_FUNCTION, words};
use crate::binary::fields::{slice, u16_at, u32_at, u64_at};

// These are the types of sections.
const S_NON_LAZY_SYMBOL_POINTERS: u8 = 6;
const S_LAZY_SYMBOL_POINTERS: u8 = 7;
const S_MOD_INIT_FUNC_POINTERS: u8 = 9;
const S_MOD_TERM_FUNC_POINTERS: u8 = 10;
const S_INIT_FUNC_OFFSETS: u8 = 0x16;

/// A chained fixup keeps its target in these bits, and the way to the next fixup in bits 51 to 62.
const TARGET_BITS: u64 = (1 << 36) - 1;
const NEXT_BITS: u64 = 0xfff << 51;

pub fn read<'a>(file: &MachOFile64<'a>, image: &mut Image<'a>) -> Result<()> {
    image.is_x64 = file.architecture() == Architecture::X86_64;
    let text = file.segments().find(|segment| segment.name() == Ok(Some("__TEXT")));
    let base = text.map_or(0, |segment| segment.address());
    let mut total = 0;
    for section in file.sections() {
        let loaded = (section.address(), section.data()?);
        image.memory.insert(loaded.0, loaded.1);
        image
            .code
            .extend((section.kind() == SectionKind::Text || is_stubs(&section)).then_some(loaded));
        total += loaded.1.len();
    }
    anyhow::ensure!(total <= file.data().len(), "its sections overlap");
    for section in file.sections() {
        if section.segment_name()?.is_some_and(|name| name.starts_with("__DATA")) {
            read_pointers(base, section.address(), section.data()?, image);
        }
    }
    let (headers, indirect_symbols) = read_commands(file, base, image)?;
    for header in headers {
        read_section(file, base, header, indirect_symbols, image)?;
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_definition()) {
        if symbol.name_bytes().is_ok_and(|name| name.get(1..) == Some(SCORE_FUNCTION)) {
            image.on_loading.push(symbol.address());
        }
    }
    Ok(())
}

fn is_stubs<'a>(section: &impl ObjectSection<'a>) -> bool {
    section.name() == Ok("__stubs")
}

/// Takes every word for a pointer that leads into the file, as an address or as an offset.
fn read_pointers(base: u64, address: u64, data: &[u8], image: &mut Image<'_>) {
    for (place, word) in words(address, data) {
        let target = word & TARGET_BITS;
        let target = if target < base { target.wrapping_add(base) } else { target };
        if word & !(TARGET_BITS | NEXT_BITS) == 0 && !image.bytes_at(target).is_empty() {
            image.pointers.insert(place, target);
        }
    }
}

/// Returns the headers of the sections, and the table that says which symbol each slot is for.
fn read_commands<'a>(
    file: &MachOFile64<'a>,
    base: u64,
    image: &mut Image<'_>,
) -> Result<(Vec<&'a [u8]>, &'a [u8])> {
    let (mut headers, mut indirect_symbols) = (Vec::new(), &[][..]);
    for command in file.macho_load_commands()? {
        let command = command?;
        let raw = command.raw_data();
        let table = |at, width: u64| {
            slice(file.data(), u32_at(raw, at)?.into(), u64::from(u32_at(raw, at + 4)?) * width)
        };
        match command.cmd() {
            macho::LC_SEGMENT_64 => headers.extend(raw.get(72..).unwrap_or(&[]).chunks_exact(80)),
            macho::LC_DYSYMTAB => indirect_symbols = table(56, 4)?,
            macho::LC_MAIN => image.starts.push(base.wrapping_add(u64_at(raw, 8)?)),
            macho::LC_FUNCTION_STARTS => {
                let table: &macho::LinkeditDataCommand<Endianness> = command.data()?;
                for start in table.function_starts(file.endian(), file.data(), base)? {
                    image.starts.push(start?);
                }
            }
            macho::LC_DATA_IN_CODE => {
                for entry in table(8, 1)?.chunks_exact(8) {
                    let start = base.wrapping_add(u32_at(entry, 0)?.into());
                    image.holes.push(start..start.saturating_add(u16_at(entry, 4)?.into()));
                }
            }
            _ => {}
        }
    }
    Ok((headers, indirect_symbols))
}

fn read_section(
    file: &MachOFile64<'_>,
    base: u64,
    header: &[u8],
    indirect_symbols: &[u8],
    image: &mut Image<'_>,
) -> Result<()> {
    let (address, size) = (u64_at(header, 32)?, u64_at(header, 40)?);
    match header[64] {
        S_MOD_INIT_FUNC_POINTERS | S_MOD_TERM_FUNC_POINTERS => {
            image.add_constructors(address, size)
        }
        S_INIT_FUNC_OFFSETS => {
            for entry in image.table(address, size).chunks_exact(4) {
                image.on_loading.push(base.wrapping_add(u32_at(entry, 0)?.into()));
            }
        }
        S_NON_LAZY_SYMBOL_POINTERS | S_LAZY_SYMBOL_POINTERS => {
            let entries = indirect_symbols.chunks_exact(4).skip(u32_at(header, 68)? as usize);
            for (slot, entry) in (address..address.saturating_add(size)).step_by(8).zip(entries) {
                // A slot for a local symbol has an index that is out of range.
                let index = SymbolIndex(u32_at(entry, 0)? as usize);
                let Ok(symbol) = file.symbol_by_index(index) else { continue };
                image.add_import(slot, symbol.name_bytes()?);
                image.pointers.remove(&slot);
                image.pointers.extend(symbol.is_definition().then_some((slot, symbol.address())));
            }
        }
        _ => {}
    }
    Ok(())
}
