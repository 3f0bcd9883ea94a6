//! Finds the code, the functions and the pointers of an ELF file, even one without sections.

use anyhow::{Context, Result, ensure};
use object::elf::{self, FileHeader64, Rela64, Sym64};
use object::read::elf::{
    ElfFile64, GnuHashTable, HashTable, NoteIterator, ProgramHeader, Rela, Sym,
};
use object::{
    Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionKind, StringTable,
    SymbolKind,
};

use super::{Image, SCORE_FUNCTION, records, words};
use crate::binary::ENDIAN;
use crate::binary::elf::DynamicTable;
use crate::binary::fields::u32_at;

/// Version 1, with the encodings that every linker writes: 4-byte offsets and a 4-byte count.
const EH_FRAME_HEADER: &[u8] = &[1, 0x1b, 0x03, 0x3b];

type Header = FileHeader64<Endianness>;
/// Stretches of the file, each with its address.
type Stretches<'a> = Vec<(u64, &'a [u8])>;

pub fn read<'a>(file: &ElfFile64<'a>, image: &mut Image<'a>) -> Result<()> {
    let writable = read_segments(file, image)?;
    read_sections(file, image)?;
    let dynamic = DynamicTable::of(file)?;
    // A program with a fixed address, or a file with packed relocations, holds its
    // pointers in place, and not in its relocations.
    if file.kind() == ObjectKind::Executable || dynamic.value(elf::DT_RELR).is_some() {
        let words = writable.iter().flat_map(|&(address, data)| words(address, data));
        image.pointers = words.filter(|&(_, word)| !image.bytes_at(word).is_empty()).collect();
    }
    let pointed_at = |tag| dynamic.value(tag).map_or(&[][..], |address| image.bytes_at(address));
    let symbols: &[Sym64<Endianness>] = records(pointed_at(elf::DT_SYMTAB));
    let symbol_count = symbol_count(pointed_at(elf::DT_HASH), pointed_at(elf::DT_GNU_HASH));
    let names = StringTable::new(pointed_at(elf::DT_STRTAB));
    let table = |(address, size)| dynamic.value(address).zip(dynamic.value(size));
    let relocations = [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)];
    for (address, size) in relocations.into_iter().filter_map(table) {
        read_relocations(records(image.table(address, size)), symbols, names, image)?;
    }
    let constructors =
        [(elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ), (elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ)];
    for (address, size) in constructors.into_iter().filter_map(table) {
        image.add_constructors(address, size);
    }
    image.on_loading.extend(dynamic.value(elf::DT_INIT));
    image.on_loading.extend(dynamic.value(elf::DT_FINI));
    for symbol in symbols.iter().take(symbol_count) {
        if symbol.st_type() == elf::STT_GNU_IFUNC
            || symbol.name(ENDIAN, names) == Ok(SCORE_FUNCTION)
        {
            image.on_loading.extend(address_of(symbol));
        } else if symbol.st_type() == elf::STT_FUNC {
            image.starts.extend(address_of(symbol));
        }
    }
    // A library's entry point is zero, where its header may lie in an executable segment.
    if file.entry() != 0 {
        image.starts.push(file.entry());
    }
    Ok(())
}

/// Returns the writable segments.
fn read_segments<'a>(file: &ElfFile64<'a>, image: &mut Image<'a>) -> Result<Stretches<'a>> {
    let mut writable = Vec::new();
    let mut total = 0;
    for segment in file.elf_program_headers() {
        // The loadable rule reports a segment that runs past the end of the file.
        let Ok(data) = segment.data(ENDIAN, file.data()) else { continue };
        total += data.len();
        ensure!(total <= 4 * file.data().len(), "its segments overlap");
        let address = segment.p_vaddr(ENDIAN);
        match segment.p_type(ENDIAN) {
            elf::PT_LOAD => {
                image.memory.insert(address, data);
                if segment.p_flags(ENDIAN).contains(elf::PF_X) {
                    image.code.push((address, data));
                }
                if segment.p_flags(ENDIAN).contains(elf::PF_W) {
                    writable.push((address, data));
                }
            }
            elf::PT_GNU_EH_FRAME => read_unwind_table(address, data, image)?,
            elf::PT_NOTE | elf::PT_GNU_PROPERTY => {
                let level = level_needed(data, segment.p_align(ENDIAN));
                image.level_needed = image.level_needed.max(level);
            }
            _ => {}
        }
    }
    Ok(writable)
}

fn read_unwind_table(address: u64, data: &[u8], image: &mut Image<'_>) -> Result<()> {
    let table = data.strip_prefix(EH_FRAME_HEADER).unwrap_or_default();
    // A pointer and a count come first, and take the room of one entry.
    for entry in table.chunks_exact(8).skip(1) {
        image.starts.push(address.wrapping_add_signed(u32_at(entry, 0)?.cast_signed().into()));
    }
    Ok(())
}

fn level_needed(notes: &[u8], alignment: u64) -> Option<u32> {
    let notes = NoteIterator::<Header>::new(ENDIAN, alignment, notes).ok()?;
    let lists = notes.map_while(Result::ok).filter_map(|note| note.gnu_properties(ENDIAN));
    let mut properties = lists.flatten().map_while(Result::ok);
    let levels = properties.find(|entry| entry.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED)?;
    // Each level has a bit.
    Some((levels.data_u32(ENDIAN).ok()? & 0xf).checked_ilog2()? + 1)
}

/// Sections tell code from constants, and an unstripped file's symbols name more functions.
fn read_sections<'a>(file: &ElfFile64<'a>, image: &mut Image<'a>) -> Result<()> {
    let mut code = Vec::new();
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        code.push((section.address(), section.data()?));
    }
    if !code.is_empty() {
        image.code = code;
    }
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    for function in functions.filter(|symbol| symbol.is_definition()) {
        image.starts.push(function.address());
        // A static program has its own copy of the system's functions.
        image.add_import(function.address(), function.name_bytes().unwrap_or_default());
    }
    Ok(())
}

/// Only the hash tables say where the dynamic symbols end.
fn symbol_count(hash: &[u8], gnu_hash: &[u8]) -> usize {
    let by_hash = HashTable::<Header>::parse(ENDIAN, hash).map(|table| table.symbol_table_length());
    let by_gnu_hash =
        || GnuHashTable::<Header>::parse(ENDIAN, gnu_hash).ok()?.symbol_table_length(ENDIAN);
    by_hash.ok().or_else(by_gnu_hash).unwrap_or(0) as usize
}

/// `None` for an import.
fn address_of(symbol: &Sym64<Endianness>) -> Option<u64> {
    (!symbol.is_undefined(ENDIAN)).then(|| symbol.st_value(ENDIAN))
}

fn read_relocations(
    relocations: &[Rela64<Endianness>],
    symbols: &[Sym64<Endianness>],
    names: StringTable<'_>,
    image: &mut Image<'_>,
) -> Result<()> {
    for relocation in relocations {
        let slot = relocation.r_offset(ENDIAN);
        let addend = relocation.r_addend(ENDIAN).cast_unsigned();
        match relocation.r_type(ENDIAN, false) {
            elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE => {
                _ = image.pointers.insert(slot, addend)
            }
            // The loader calls this function to choose among the versions of another.
            elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE => image.on_loading.push(addend),
            _ => {
                let symbol = symbols.get(relocation.r_sym(ENDIAN, false) as usize);
                let symbol = symbol.context("a relocation names no symbol")?;
                let target = address_of(symbol).map(|address| address.wrapping_add(addend));
                image.bind(slot, symbol.name(ENDIAN, names)?, target);
            }
        }
    }
    Ok(())
}
