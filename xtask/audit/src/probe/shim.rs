//! A library without code that makes glibc search as it would for a program.
//!
//! A program's DT_RPATH serves every library in its process, except those that have a DT_RUNPATH.
//! `LD_LIBRARY_PATH` knows no such exception, and would let a broken bundle pass. A library's
//! DT_RPATH follows the program's rule for all that it needs, so the child process opens one that
//! has the program's search path and needs the files in question.

use object::elf::{self, DT_NEEDED, DT_NULL, DT_RPATH, DT_RUNPATH, DT_STRSZ, DT_STRTAB, DT_SYMTAB};

use crate::model::Arch;

const HEADER_SIZE: u16 = 64;
const SEGMENT_HEADER_SIZE: u16 = 56;
const SEGMENTS: u16 = 3;
const SYMBOL_SIZE: u64 = 24;
const DYNAMIC_ENTRY_SIZE: u64 = 16;
/// The largest page of either processor.
const PAGE_SIZE: u64 = 0x10000;

pub enum SearchPath {
    Rpath(Vec<String>),
    Runpath(Vec<String>),
}

/// The file's parts, in order: headers, one null symbol, the dynamic section, its strings.
pub fn library(needs: &[String], search_path: &SearchPath) -> Vec<u8> {
    let mut strings = vec![0];
    let mut text_entry = |tag: elf::DynamicTag, text: &str| {
        let offset = strings.len() as u64;
        strings.extend(text.bytes().chain([0]));
        (tag, offset)
    };
    let mut entries: Vec<_> = needs.iter().map(|need| text_entry(DT_NEEDED, need)).collect();
    let (tag, folders) = match search_path {
        SearchPath::Rpath(folders) => (DT_RPATH, folders),
        SearchPath::Runpath(folders) => (DT_RUNPATH, folders),
    };
    entries.extend((!folders.is_empty()).then(|| text_entry(tag, &folders.join(":"))));

    let symbols_at = u64::from(HEADER_SIZE + SEGMENTS * SEGMENT_HEADER_SIZE);
    let dynamic_at = symbols_at + SYMBOL_SIZE;
    let tables = |strings_at: u64| {
        [
            (DT_SYMTAB, symbols_at),
            (DT_STRTAB, strings_at),
            (DT_STRSZ, strings.len() as u64),
            (DT_NULL, 0),
        ]
    };
    let dynamic_size = (entries.len() + tables(0).len()) as u64 * DYNAMIC_ENTRY_SIZE;
    let strings_at = dynamic_at + dynamic_size;
    entries.extend(tables(strings_at));

    let mut file = header();
    file.extend(segment(elf::PT_LOAD, 0, strings_at + strings.len() as u64, PAGE_SIZE));
    file.extend(segment(elf::PT_DYNAMIC, dynamic_at, dynamic_size, 8));
    // Without it, glibc takes the library to need an executable stack.
    file.extend(segment(elf::PT_GNU_STACK, 0, 0, 16));
    file.extend([0; SYMBOL_SIZE as usize]);
    file.extend(
        entries.iter().flat_map(|(tag, value)| [tag.0.to_le_bytes(), value.to_le_bytes()].concat()),
    );
    file.extend(strings);
    file
}

fn header() -> Vec<u8> {
    let machine = match Arch::HOST {
        Arch::X64 => elf::EM_X86_64,
        Arch::Arm64 => elf::EM_AARCH64,
    };
    let (version, entry_point, flags, no_sections) = (1_u32, 0_u64, 0_u32, 0_u64);
    // 64 bits, little-endian, version 1.
    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    header.extend([elf::ET_DYN.0, machine.0].map(u16::to_le_bytes).concat());
    header.extend(version.to_le_bytes());
    header.extend([entry_point, HEADER_SIZE.into(), no_sections].map(u64::to_le_bytes).concat());
    header.extend(flags.to_le_bytes());
    header.extend(
        [HEADER_SIZE, SEGMENT_HEADER_SIZE, SEGMENTS, 0, 0, 0].map(u16::to_le_bytes).concat(),
    );
    header
}

/// A segment whose address is its offset in the file.
fn segment(kind: elf::ProgramType, start: u64, size: u64, alignment: u64) -> Vec<u8> {
    let mut segment = [kind.0, (elf::PF_R | elf::PF_W).0].map(u32::to_le_bytes).concat();
    segment.extend([start, start, start, size, size, alignment].map(u64::to_le_bytes).concat());
    segment
}
