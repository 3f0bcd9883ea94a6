//! Where a file's functions start, by the tables that survive stripping.

use anyhow::Result;
use object::read::macho::MachOFile64;
use object::{
    Architecture, Endianness, ExportTarget, Object, ObjectSection, ObjectSegment, ObjectSymbol,
    SymbolKind, macho,
};

use crate::binary::fields;

/// Version 1, with the encodings that every linker writes: 4-byte offsets and a 4-byte count.
const EH_FRAME_HEADER: &[u8] = &[1, 0x1b, 0x03, 0x3b];

pub fn functions(file: &object::File<'_>) -> Result<Vec<u64>> {
    let mut starts = match file {
        object::File::MachO64(file) => macho_functions(file)?,
        object::File::Pe64(_) => pe_functions(file)?,
        _ => elf_functions(file)?,
    };
    starts.push(file.entry());
    Ok(starts)
}

fn elf_functions(file: &object::File<'_>) -> Result<Vec<u64>> {
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text);
    let mut starts: Vec<u64> = functions.map(|symbol| symbol.address()).collect();
    if let Some(section) = file.section_by_name(".eh_frame_hdr")
        && let Some(table) = section.data()?.strip_prefix(EH_FRAME_HEADER)
    {
        // A pointer and a count come first, and take the room of one entry.
        for entry in table.chunks_exact(8).skip(1) {
            let distance = fields::u32_at(entry, 0)?.cast_signed();
            starts.push(section.address().wrapping_add_signed(distance.into()));
        }
    }
    Ok(starts)
}

/// A function that calls nothing has no unwind entry, and is found as an export or by its callers.
fn pe_functions(file: &object::File<'_>) -> Result<Vec<u64>> {
    let mut starts = Vec::new();
    for export in file.exports()? {
        if let ExportTarget::Address { address } = export?.target() {
            starts.push(address);
        }
    }
    if let Some(section) = file.section_by_name(".pdata") {
        let entry_size = if file.architecture() == Architecture::X86_64 { 12 } else { 8 };
        for entry in section.data()?.chunks_exact(entry_size) {
            starts
                .push(file.relative_address_base().wrapping_add(fields::u32_at(entry, 0)?.into()));
        }
    }
    Ok(starts)
}

fn macho_functions(file: &MachOFile64<'_>) -> Result<Vec<u64>> {
    let text = file.segments().find(|segment| segment.name() == Ok(Some("__TEXT")));
    let base = text.map_or(0, |segment| segment.address());
    for command in file.macho_load_commands()? {
        let command = command?;
        if command.cmd() == macho::LC_FUNCTION_STARTS {
            let table: &macho::LinkeditDataCommand<Endianness> = command.data()?;
            let starts = table.function_starts(file.endian(), file.data(), base)?;
            return Ok(starts.collect::<Result<_, _>>()?);
        }
    }
    Ok(Vec::new())
}
