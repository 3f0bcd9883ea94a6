//! Finds the code, the functions and the pointers of one slice of a Mach-O file.

use anyhow::{Result, ensure};
use object::macho::{self, DataInCodeEntry, IndirectSymbol};
use object::read::macho::{LoadCommandVariant, MachOFile64, Section};
use object::{
    Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolIndex, U32,
};

use super::{Image, SCORE_FUNCTION, records, words};
use crate::binary::{ENDIAN, fields};

/// A chained fixup keeps its target in these bits, and the way to the next fixup in bits 51 to 62.
const TARGET_BITS: u64 = (1 << 36) - 1;
const NEXT_BITS: u64 = 0xfff << 51;

pub fn read<'a>(file: &MachOFile64<'a>, image: &mut Image<'a>) -> Result<()> {
    let text = file.segments().find(|segment| segment.name() == Ok(Some("__TEXT")));
    let base = text.map_or(0, |segment| segment.address());
    let mut total = 0;
    for section in file.sections() {
        let data = section.data()?;
        image.memory.insert(section.address(), data);
        if section.kind() == SectionKind::Text || section.name() == Ok("__stubs") {
            image.code.push((section.address(), data));
        }
        total += data.len();
    }
    ensure!(total <= file.data().len(), "its sections overlap");
    for section in file.sections() {
        if section.segment_name()?.is_some_and(|name| name.starts_with("__DATA")) {
            read_pointers(base, section.address(), section.data()?, image);
        }
    }
    let indirect_symbols = read_commands(file, base, image)?;
    for section in file.sections() {
        let header = section.macho_section();
        match header.section_type(ENDIAN) {
            macho::S_MOD_INIT_FUNC_POINTERS | macho::S_MOD_TERM_FUNC_POINTERS => {
                image.add_constructors(section.address(), section.size());
            }
            macho::S_INIT_FUNC_OFFSETS => {
                for offset in records::<U32<Endianness>>(section.data()?) {
                    image.on_loading.push(base.wrapping_add(offset.get(ENDIAN).into()));
                }
            }
            macho::S_NON_LAZY_SYMBOL_POINTERS | macho::S_LAZY_SYMBOL_POINTERS => {
                let slots = (section.address()..u64::MAX).step_by(8);
                for (slot, entry) in slots.zip(header.indirect_symbols(ENDIAN, indirect_symbols)?) {
                    let Some(index) = entry.get(ENDIAN).index() else { continue };
                    let symbol = file.symbol_by_index(SymbolIndex(index as usize))?;
                    let address = symbol.is_definition().then(|| symbol.address());
                    image.bind(slot, symbol.name_bytes()?, address);
                }
            }
            _ => {}
        }
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_definition()) {
        if symbol.name_bytes().is_ok_and(|name| name.get(1..) == Some(SCORE_FUNCTION)) {
            image.on_loading.push(symbol.address());
        }
    }
    Ok(())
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

/// Returns the table that says which symbol each slot is for.
fn read_commands<'a>(
    file: &MachOFile64<'a>,
    base: u64,
    image: &mut Image<'_>,
) -> Result<&'a [U32<Endianness, IndirectSymbol>]> {
    let mut indirect_symbols = &[][..];
    for command in file.macho_load_commands()? {
        let command = command?;
        match (command.variant()?, command.cmd()) {
            (LoadCommandVariant::Dysymtab(table), _) => {
                indirect_symbols = table.indirect_symbols(ENDIAN, file.data())?;
            }
            (LoadCommandVariant::EntryPoint(main), _) => {
                image.starts.push(base.wrapping_add(main.entryoff.get(ENDIAN)));
            }
            (LoadCommandVariant::LinkeditData(table), macho::LC_FUNCTION_STARTS) => {
                for start in table.function_starts(ENDIAN, file.data(), base)? {
                    image.starts.push(start?);
                }
            }
            (LoadCommandVariant::LinkeditData(table), macho::LC_DATA_IN_CODE) => {
                let offset = table.dataoff.get(ENDIAN).into();
                let entries =
                    fields::slice(file.data(), offset, table.datasize.get(ENDIAN).into())?;
                for entry in records::<DataInCodeEntry<Endianness>>(entries) {
                    let start = base.wrapping_add(entry.offset.get(ENDIAN).into());
                    image.holes.push(start..start.saturating_add(entry.length.get(ENDIAN).into()));
                }
            }
            _ => {}
        }
    }
    Ok(indirect_symbols)
}
