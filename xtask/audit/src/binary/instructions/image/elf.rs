//! Reads an ELF file as the loader does, by its program headers, since sections can be stripped.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::{Image, SCORE_FUNCTION, name, words};
use crate::binary::fields::{slice, u16_at, u32_at, u64_at};

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_NOTE: u32 = 4;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;
const PT_GNU_PROPERTY: u32 = 0x6474_e553;
const PF_X: u32 = 1;
const PF_W: u32 = 2;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_INIT: u64 = 12;
const DT_FINI: u64 = 13;
const DT_RELR: u64 = 36;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
/// The tags of the address and the size of `DT_RELA` and `DT_JMPREL`.
const RELOCATIONS: [(u64, u64); 2] = [(7, 8), (23, 2)];
/// The same for `DT_INIT_ARRAY` and `DT_FINI_ARRAY`.
const CONSTRUCTORS: [(u64, u64); 2] = [(25, 27), (26, 28)];

const SYMBOL_SIZE: u64 = 24;
const STT_FUNC: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;
/// For x86-64 and for AArch64.
const R_RELATIVE: [u32; 2] = [8, 1027];
const R_IRELATIVE: [u32; 2] = [37, 1032];

/// Version 1, with the encodings that every linker writes: 4-byte offsets and a 4-byte count.
const EH_FRAME_HEADER: &[u8] = &[1, 0x1b, 0x03, 0x3b];
/// A note's type, `NT_GNU_PROPERTY_TYPE_0`, and its owner.
const PROPERTY_NOTE: &[u8] = b"\x05\0\0\0GNU\0";
const GNU_PROPERTY_X86_ISA_1_NEEDED: u32 = 0xc000_8002;

type Tags = BTreeMap<u64, u64>;

pub fn read<'a>(file: &object::File<'a>, bytes: &'a [u8], image: &mut Image<'a>) -> Result<()> {
    image.is_x64 = file.architecture() == Architecture::X86_64;
    let (tags, writable) = read_segments(bytes, image)?;
    read_sections(file, image)?;
    // Such a file holds its pointers in place, and not in its relocations.
    if file.kind() == object::ObjectKind::Executable || tags.contains_key(&DT_RELR) {
        let words = writable.iter().flat_map(|&(address, data)| words(address, data));
        image.pointers = words.filter(|&(_, word)| !image.bytes_at(word).is_empty()).collect();
    }
    for (address, size) in tables(&tags, RELOCATIONS) {
        read_relocations(image.table(address, size), &tags, image)?;
    }
    read_symbols(&tags, image)?;
    tables(&tags, CONSTRUCTORS).for_each(|(address, size)| image.add_constructors(address, size));
    image.on_loading.extend([DT_INIT, DT_FINI].iter().filter_map(|tag| tags.get(tag)));
    // A library's entry point is zero, where its header may lie in an executable segment.
    image.starts.extend(Some(file.entry()).filter(|&entry| entry != 0));
    Ok(())
}

fn tables(tags: &Tags, pairs: [(u64, u64); 2]) -> impl Iterator<Item = (u64, u64)> {
    pairs.into_iter().filter_map(|(address, size)| Some((*tags.get(&address)?, *tags.get(&size)?)))
}

type Segments<'a> = Vec<(u64, &'a [u8])>;

/// Returns the dynamic table and the writable segments.
fn read_segments<'a>(bytes: &'a [u8], image: &mut Image<'a>) -> Result<(Tags, Segments<'a>)> {
    let (mut tags, mut writable, mut total) = (Tags::new(), Vec::new(), 0);
    let headers = slice(bytes, u64_at(bytes, 32)?, u64::from(u16_at(bytes, 56)?) * 56)?;
    for header in headers.chunks_exact(56) {
        let (kind, flags, address) = (u32_at(header, 0)?, u32_at(header, 4)?, u64_at(header, 16)?);
        if ![PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_GNU_EH_FRAME, PT_GNU_PROPERTY].contains(&kind) {
            continue;
        }
        let data = slice(bytes, u64_at(header, 8)?, u64_at(header, 32)?)?;
        total += data.len();
        ensure!(total <= 3 * bytes.len(), "its segments overlap");
        match kind {
            PT_LOAD => {
                image.memory.insert(address, data);
                image.code.extend((flags & PF_X != 0).then_some((address, data)));
                writable.extend((flags & PF_W != 0).then_some((address, data)));
            }
            PT_DYNAMIC => {
                for entry in data.chunks_exact(16).take_while(|entry| entry[..8] != [0; 8]) {
                    tags.insert(u64_at(entry, 0)?, u64_at(entry, 8)?);
                }
            }
            PT_GNU_EH_FRAME => read_unwind_table(address, data, image)?,
            _ => image.level_needed = image.level_needed.max(level_needed(data)),
        }
    }
    Ok((tags, writable))
}

fn read_unwind_table(address: u64, data: &[u8], image: &mut Image<'_>) -> Result<()> {
    let table = data.strip_prefix(EH_FRAME_HEADER).unwrap_or_default();
    // A pointer and a count come first, and take the room of one entry.
    for entry in table.chunks_exact(8).skip(1) {
        image.starts.push(address.wrapping_add_signed(u32_at(entry, 0)?.cast_signed().into()));
    }
    Ok(())
}

fn level_needed(notes: &[u8]) -> Option<u32> {
    let mut at = (memchr::memmem::find(notes, PROPERTY_NOTE)? + PROPERTY_NOTE.len()) as u64;
    while u32_at(notes, at).ok()? != GNU_PROPERTY_X86_ISA_1_NEEDED {
        at += 8 + u64::from(u32_at(notes, at + 4).ok()?).next_multiple_of(8);
    }
    // Each level has a bit.
    Some((u32_at(notes, at + 8).ok()? & 0xf).checked_ilog2()? + 1)
}

/// Where they are present, sections tell code from constants and name more functions.
fn read_sections<'a>(file: &object::File<'a>, image: &mut Image<'a>) -> Result<()> {
    let text = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let code: Segments<'a> =
        text.map(|it| Ok((it.address(), it.data()?))).collect::<Result<_>>()?;
    if !code.is_empty() {
        image.code = code;
    }
    for symbol in file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition()) {
        image.starts.push(symbol.address());
        // A static program has its own copy of the system's functions.
        image.add_import(symbol.address(), symbol.name_bytes().unwrap_or_default());
    }
    Ok(())
}

struct Symbol<'a> {
    name: &'a [u8],
    kind: u8,
    /// `None` for an import.
    address: Option<u64>,
}

fn symbol<'a>(index: u64, tags: &Tags, image: &Image<'a>) -> Result<Symbol<'a>> {
    let table = |tag| tags.get(&tag).map_or(&[][..], |&address| image.bytes_at(address));
    let entry = slice(table(DT_SYMTAB), index * SYMBOL_SIZE, SYMBOL_SIZE)?;
    Ok(Symbol {
        name: name(table(DT_STRTAB).get(u32_at(entry, 0)? as usize..).unwrap_or_default()),
        kind: entry[4] & 0xf,
        address: (u16_at(entry, 6)? != 0).then_some(u64_at(entry, 8)?),
    })
}

fn read_relocations(table: &[u8], tags: &Tags, image: &mut Image<'_>) -> Result<()> {
    for entry in table.chunks_exact(24) {
        let (place, kind, addend) = (u64_at(entry, 0)?, u32_at(entry, 8)?, u64_at(entry, 16)?);
        if R_RELATIVE.contains(&kind) {
            image.pointers.insert(place, addend);
        } else if R_IRELATIVE.contains(&kind) {
            // The loader calls this function to choose among the versions of another.
            image.on_loading.push(addend);
        } else {
            let symbol = symbol(u32_at(entry, 12)?.into(), tags, image)?;
            image.add_import(place, symbol.name);
            match symbol.address {
                Some(address) => image.pointers.insert(place, address.wrapping_add(addend)),
                None => image.pointers.remove(&place),
            };
        }
    }
    Ok(())
}

fn read_symbols(tags: &Tags, image: &mut Image<'_>) -> Result<()> {
    for index in 0..symbol_count(tags, image)? {
        let Symbol { name, kind, address } = symbol(index, tags, image)?;
        if kind == STT_GNU_IFUNC || name == SCORE_FUNCTION {
            image.on_loading.extend(address);
        } else if kind == STT_FUNC {
            image.starts.extend(address);
        }
    }
    Ok(())
}

/// Only the hash tables say where the dynamic symbols end.
fn symbol_count(tags: &Tags, image: &Image<'_>) -> Result<u64> {
    if let Some(&address) = tags.get(&DT_HASH) {
        return Ok(u32_at(image.bytes_at(address), 4)?.into());
    }
    let Some(&address) = tags.get(&DT_GNU_HASH) else { return Ok(0) };
    let field = |at| u32_at(image.bytes_at(address), at).map(u64::from);
    let (bucket_count, first_hashed, buckets) = (field(0)?, field(4)?, 16 + 8 * field(8)?);
    let mut last = 0;
    for bucket in 0..bucket_count {
        last = last.max(field(buckets + 4 * bucket)?);
    }
    if last == 0 || last < first_hashed {
        return Ok(0);
    }
    // The lowest bit marks the end of a bucket's chain.
    while field(buckets + 4 * (bucket_count + last - first_hashed))? & 1 == 0 {
        last += 1;
    }
    Ok(last + 1)
}
