//! A library without code that makes glibc search as it would for a program.
//!
//! A program's DT_RPATH serves every library in its process, except those that have a DT_RUNPATH.
//! `LD_LIBRARY_PATH` knows no such exception, and would let a broken bundle pass. A library's
//! DT_RPATH follows the program's rule for all that it needs, so the child process opens one that
//! has the program's search path and needs the files in question.

use anyhow::Result;
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader};
use object::{Endianness, elf};

use crate::model::Arch;

/// The largest page of either processor.
const PAGE_SIZE: u64 = 0x10000;

/// `tag` says whether `folders` are a DT_RPATH or a DT_RUNPATH.
///
/// The file's parts, in order: headers, one null symbol, the strings, the dynamic table.
pub fn library(needs: &[String], tag: elf::DynamicTag, folders: &[String]) -> Result<Vec<u8>> {
    let mut texts: Vec<_> = needs.iter().map(|need| (elf::DT_NEEDED, need.clone())).collect();
    if !folders.is_empty() {
        texts.push((tag, folders.join(":")));
    }
    let mut strings = vec![0];
    let mut entries = Vec::new();
    for (tag, text) in texts {
        entries.push((tag, strings.len() as u64));
        strings.extend(text.bytes().chain([0]));
    }
    strings.resize(strings.len().next_multiple_of(8), 0);

    let e_machine = if Arch::HOST == Arch::X64 { elf::EM_X86_64 } else { elf::EM_AARCH64 };
    let encoder = Encoder::new(Endianness::Little, true, e_machine);
    let layout = FileHeaderLayout {
        e_phoff: encoder.file_header_size(),
        segment_num: 3,
        ..Default::default()
    };
    let symbols_at = layout.e_phoff + u64::from(layout.segment_num) * encoder.program_header_size();
    let strings_at = symbols_at + encoder.sym_size();
    let dynamic_at = strings_at + strings.len() as u64;
    entries.extend([(elf::DT_SYMTAB, symbols_at), (elf::DT_STRTAB, strings_at)]);
    entries.extend([(elf::DT_STRSZ, strings.len() as u64), (elf::DT_NULL, 0)]);
    let dynamic_size = entries.len() as u64 * encoder.dyn_size();

    let mut file = Vec::new();
    let header = FileHeader { e_type: elf::ET_DYN, e_machine, ..FileHeader::default() };
    encoder.file_header(&mut file, &header, &layout)?;
    encoder.program_header(&mut file, &segment(elf::PT_LOAD, 0, dynamic_at + dynamic_size));
    encoder.program_header(&mut file, &segment(elf::PT_DYNAMIC, dynamic_at, dynamic_size));
    // Without this segment, glibc takes the library to need an executable stack.
    encoder.program_header(&mut file, &segment(elf::PT_GNU_STACK, 0, 0));
    encoder.null_symbol(&mut file);
    file.extend(strings);
    for (tag, value) in entries {
        encoder.dynamic(&mut file, tag, value)?;
    }
    Ok(file)
}

/// A segment whose address is its offset in the file.
fn segment(p_type: elf::ProgramType, start: u64, size: u64) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags: elf::PF_R | elf::PF_W,
        p_offset: start,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: size,
        p_memsz: size,
        p_align: if p_type == elf::PT_LOAD { PAGE_SIZE } else { 8 },
    }
}
