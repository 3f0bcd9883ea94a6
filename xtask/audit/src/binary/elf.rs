//! ELF files. Like the loader, this takes needs and search paths from the program headers.

use anyhow::{Context, Result};
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{
    Endianness, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    StringTable, elf,
};

use super::fields::{self, Names};
use super::{Binary, Defect, ENDIAN, Import, Kind, Linkage, Machine, Need, Symbols, VersionNeed};
use crate::model::Arch;

type Segment = elf::ProgramHeader64<Endianness>;

const PAGE_SIZE: u64 = 4096;
const ABI_OFFSET: usize = 7;

pub fn is_loadable(start: &[u8]) -> bool {
    let is_object = fields::u16_at(start, 16).is_ok_and(|kind| kind == elf::ET_REL.0);
    let is_gpu_kernel = fields::u16_at(start, 18)
        .is_ok_and(|machine| [elf::EM_AMDGPU.0, elf::EM_CUDA.0].contains(&machine));
    start.starts_with(&elf::ELFMAG) && !is_object && !is_gpu_kernel
}

/// `objcopy --only-keep-debug` keeps every header, and of what would be loaded only the notes.
pub fn is_debug_file(bytes: &[u8]) -> bool {
    let header = elf::FileHeader64::<Endianness>::parse(bytes);
    let sections =
        header.and_then(|header| header.section_headers(ENDIAN, bytes)).unwrap_or_default();
    let mut loaded = (sections.iter())
        .filter(|section| section.sh_flags(ENDIAN).contains(elf::SHF_ALLOC))
        .map(|section| section.sh_type(ENDIAN))
        .filter(|kind| *kind != elf::SHT_NOTE)
        .peekable();
    loaded.peek().is_some() && loaded.all(|kind| kind == elf::SHT_NOBITS)
}

pub fn describe(file: &ElfFile64<'_>, binary: &mut Binary) -> Result<()> {
    let names = &mut Names::for_file(file.data());
    let segments = file.elf_program_headers();
    binary.defects.extend(segment_fault(file).map(Defect::Segments));
    // glibc takes only files that name no system, or GNU.
    if let abi @ (1 | 2 | 4..) = file.data()[ABI_OFFSET] {
        binary.defects.push(Defect::Abi(abi));
    }
    if has_executable_stack(segments, &binary.machine) {
        binary.defects.push(Defect::ExecutableStack);
    }
    if let Some(segment) = of_type(segments, elf::PT_INTERP).next() {
        let interpreter = segment.interpreter(ENDIAN, file.data())?;
        binary.interpreter = interpreter.map(|path| names.copy(path)).transpose()?;
    }
    let table = DynamicTable::of(file)?;
    if of_type(segments, elf::PT_DYNAMIC).next().is_some() {
        read_dynamic_table(file, &table, names, binary)?;
    }
    // A few libraries, such as libcap, can also be run.
    let is_runnable = binary.interpreter.is_some() && binary.install_name.is_none();
    if file.elf_header().e_type(ENDIAN) == elf::ET_EXEC || is_runnable {
        binary.kind = Kind::Program;
    }
    binary.has_entry_point = has_entry_point(file);
    if has_sections_for_symbols(file, &table) {
        let mut symbols = Symbols::read(file, names)?;
        read_versions(file, names, &mut symbols)?;
        if binary.kind == Kind::Program {
            import_copied_data(file, names, &mut symbols)?;
        }
        binary.symbols = Some(symbols);
    }
    Ok(())
}

fn has_entry_point(file: &ElfFile64<'_>) -> bool {
    let entry = file.elf_header().e_entry(ENDIAN);
    let has_entry = |load: &Segment| {
        let within = entry.checked_sub(load.p_vaddr(ENDIAN));
        load.p_flags(ENDIAN).contains(elf::PF_X)
            && within.is_some_and(|within| within < load.p_filesz(ENDIAN))
    };
    entry != 0 && of_type(file.elf_program_headers(), elf::PT_LOAD).any(has_entry)
}

/// Symbols are read by section, so each table that the loader uses must have one.
fn has_sections_for_symbols(file: &ElfFile64<'_>, table: &DynamicTable<'_>) -> bool {
    let sections = file.elf_section_table();
    let has_section = |kind| sections.iter().any(|section| section.sh_type(ENDIAN) == kind);
    // The first section of a table is a blank.
    sections.len() > 1
        && (table.value(elf::DT_SYMTAB).is_none() || has_section(elf::SHT_DYNSYM))
        && (table.value(elf::DT_VERNEED).is_none() || has_section(elf::SHT_GNU_VERNEED))
}

/// The entries of the dynamic segment, up to the one that ends them.
pub struct DynamicTable<'a>(&'a [elf::Dyn64<Endianness>]);

impl<'a> DynamicTable<'a> {
    pub fn of(file: &ElfFile64<'a>) -> Result<Self> {
        let segment = of_type(file.elf_program_headers(), elf::PT_DYNAMIC).next();
        let Some(segment) = segment else { return Ok(Self(&[])) };
        let entries = segment.dynamic(ENDIAN, file.data())?.unwrap_or_default();
        let count = entries.iter().take_while(|entry| entry.d_tag(ENDIAN) != elf::DT_NULL).count();
        Ok(Self(&entries[..count]))
    }

    /// If a tag is repeated, the loader takes the last.
    pub fn value(&self, tag: elf::DynamicTag) -> Option<u64> {
        self.0.iter().rfind(|entry| entry.d_tag(ENDIAN) == tag).map(|entry| entry.val(ENDIAN))
    }
}

fn of_type(segments: &[Segment], kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
    segments.iter().filter(move |segment| segment.p_type(ENDIAN) == kind)
}

/// The file offset that is mapped at `address`.
fn offset_of(segments: &[Segment], address: u64) -> Option<u64> {
    of_type(segments, elf::PT_LOAD).find_map(|load| {
        let within = address.checked_sub(load.p_vaddr(ENDIAN))?;
        if within < load.p_filesz(ENDIAN) {
            load.p_offset(ENDIAN).checked_add(within)
        } else {
            None
        }
    })
}

fn read_dynamic_table(
    file: &ElfFile64<'_>,
    table: &DynamicTable<'_>,
    names: &mut Names,
    binary: &mut Binary,
) -> Result<()> {
    let address = table.value(elf::DT_STRTAB);
    let offset = address.and_then(|address| offset_of(file.elf_program_headers(), address));
    let offset = offset.context("its dynamic string table lies in no segment")?;
    let strings = fields::slice(file.data(), offset, table.value(elf::DT_STRSZ).unwrap_or(0))?;
    let strings: StringTable<'_> = StringTable::new(strings);
    // The loader ignores an empty list, but takes an empty entry for the working directory.
    let split = |list: String| match list.as_str() {
        "" => Vec::new(),
        list => list.split(':').map(str::to_owned).collect(),
    };
    for entry in table.0 {
        let mut text = || names.copy(entry.string(ENDIAN, strings)?);
        match entry.d_tag(ENDIAN) {
            elf::DT_NEEDED => binary.needs.push(Need { name: text()?, linkage: Linkage::Ordinary }),
            elf::DT_SONAME => binary.install_name = Some(text()?),
            elf::DT_RPATH => binary.rpath = split(text()?),
            elf::DT_RUNPATH => binary.runpath = Some(split(text()?)),
            elf::DT_FLAGS_1 => {
                binary.refuses_dlopen = entry.val(ENDIAN) & elf::DF_1_NOOPEN.0 != 0;
                if entry.val(ENDIAN) & elf::DF_1_PIE.0 != 0 {
                    binary.kind = Kind::Program;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_versions(file: &ElfFile64<'_>, names: &mut Names, symbols: &mut Symbols) -> Result<()> {
    let sections = file.elf_section_table();
    let data = file.data();
    if let Some((definitions, link)) = sections.gnu_verdef(ENDIAN, data)? {
        let strings = sections.strings(ENDIAN, data, link)?;
        for definition in definitions {
            if let Some(name) = definition?.1.next()? {
                symbols.versions_defined.insert(names.copy(name.name(ENDIAN, strings)?)?);
            }
        }
    }
    let Some((needs, link)) = sections.gnu_verneed(ENDIAN, data)? else { return Ok(()) };
    let strings = sections.strings(ENDIAN, data, link)?;
    for need in needs {
        let (need, versions) = need?;
        for version in versions {
            let version = version?;
            if !version.vna_flags.get(ENDIAN).contains(elf::VER_FLG_WEAK) {
                symbols.versions_needed.push(VersionNeed {
                    library: names.copy(need.file(ENDIAN, strings)?)?,
                    version: names.copy(version.name(ENDIAN, strings)?)?,
                });
            }
        }
    }
    Ok(())
}

/// A program lists a library's variable as its own, and has the loader copy the value in.
fn import_copied_data(
    file: &ElfFile64<'_>,
    names: &mut Names,
    symbols: &mut Symbols,
) -> Result<()> {
    let Some(table) = file.dynamic_symbol_table() else { return Ok(()) };
    for (_, relocation) in file.dynamic_relocations().into_iter().flatten() {
        if let RelocationFlags::Elf { r_type: elf::R_X86_64_COPY | elf::R_AARCH64_COPY } =
            relocation.flags()
            && let RelocationTarget::Symbol(index) = relocation.target()
        {
            let name = names.copy(table.symbol_by_index(index)?.name_bytes()?)?;
            let version = symbols.exports.remove(&name).and_then(|mut versions| versions.pop());
            let need =
                symbols.versions_needed.iter().find(|need| Some(&need.version) == version.as_ref());
            let library = need.map(|need| need.library.clone());
            symbols.imports.push(Import { name, library, version, weak: false });
        }
    }
    Ok(())
}

/// On x86-64, a file that says nothing about its stack is taken to want it executable.
fn has_executable_stack(segments: &[Segment], machine: &Machine) -> bool {
    match of_type(segments, elf::PT_GNU_STACK).next() {
        Some(stack) => stack.p_flags(ENDIAN).contains(elf::PF_X),
        None => *machine == Machine::Supported(Arch::X64),
    }
}

fn segment_fault(file: &ElfFile64<'_>) -> Option<String> {
    let segments = file.elf_program_headers();
    let loads: Vec<&Segment> = of_type(segments, elf::PT_LOAD).collect();
    let (Some(first), Some(last)) = (loads.first(), loads.last()) else {
        return Some("it has no LOAD segment".to_owned());
    };
    let end = |load: &Segment| load.p_vaddr(ENDIAN).saturating_add(load.p_memsz(ENDIAN));
    for load in &loads {
        let (address, (offset, size)) = (load.p_vaddr(ENDIAN), load.file_range(ENDIAN));
        let fault = if size > 0 && fields::range(file.data(), offset, size).is_err() {
            "runs past the end of the file"
        } else if size > load.p_memsz(ENDIAN) {
            "is larger in the file than in memory"
        } else if address % PAGE_SIZE != offset % PAGE_SIZE {
            "is misaligned: its address and its offset differ within a page"
        } else if address < first.p_vaddr(ENDIAN) || end(load) > end(last) {
            // The loader reserves memory from the first segment to the last.
            "is out of order"
        } else {
            continue;
        };
        return Some(format!("the LOAD segment at {address:#x} {fault}"));
    }
    let mapped = [(elf::PT_PHDR, "PHDR"), (elf::PT_DYNAMIC, "DYNAMIC")];
    mapped.into_iter().find_map(|(kind, name)| {
        let segment = of_type(segments, kind).next()?;
        (offset_of(segments, segment.p_vaddr(ENDIAN)) != Some(segment.p_offset(ENDIAN)))
            .then(|| format!("no LOAD segment maps the {name} segment to its address"))
    })
}
