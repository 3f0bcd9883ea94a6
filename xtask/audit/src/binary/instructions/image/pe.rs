//! Finds the code, the functions and the pointers of a Windows program or DLL.

use anyhow::{Result, ensure};
use memchr::memmem;
use object::read::pe::{PeFile64, RelocationBlockIterator};
use object::{Object, ObjectSection, SectionKind, pe};

use super::{Image, SCORE_FUNCTION, words};
use crate::binary::fields::{Names, u32_at, u64_at};
use crate::binary::pe_imports;

const UNW_FLAG_CHAININFO: u8 = 4 << 3;
/// Where the load configuration points to the description of a hybrid file.
const CHPE_METADATA: u64 = 0xc8;
const CHPE_RANGE_X64: u32 = 2;

pub fn read<'a>(file: &PeFile64<'a>, image: &mut Image<'a>) -> Result<()> {
    let base = file.relative_address_base();
    // Offsets have 32 bits, so with this no sum of the two overflows.
    ensure!(base < 1 << 62, "its base address is impossible");
    image.windows_base = Some(base);
    for section in file.sections() {
        image.memory.insert(section.address(), section.data()?);
        if section.kind() == SectionKind::Text {
            image.code.push((section.address(), section.data()?));
        }
    }
    let directory = |index| match file.data_directory(index).map(|entry| entry.address_range()) {
        Some((offset, size)) => image.table(base + u64::from(offset), size.into()),
        None => &[],
    };
    let unwind_table = directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION);
    let relocations = directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC);
    let configuration = directory(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG);
    read_unwind_table(base, unwind_table, image)?;
    read_code_map(base, configuration, image)?;
    read_exports(file, base, image)?;
    let (_, imports) = pe_imports::read(file, &mut Names::for_file(file.data()))?;
    for (slot, import) in imports {
        image.add_import(base + slot, import.name.as_bytes());
    }
    for relocation in RelocationBlockIterator::new(relocations).map_while(Result::ok).flatten() {
        if relocation.typ == pe::IMAGE_REL_BASED_DIR64 {
            let place = base + u64::from(relocation.virtual_address);
            image.pointers.extend(words(place, image.table(place, 8)));
        }
    }
    image.on_loading.push(file.entry());
    // A function that calls nothing has no unwind entry.
    image.starts.extend(image.exports.iter().chain(image.pointers.values()));
    Ok(())
}

fn address_at(base: u64, bytes: &[u8], offset: u64) -> Result<u64> {
    Ok(base + u64::from(u32_at(bytes, offset)?))
}

fn read_exports(file: &PeFile64<'_>, base: u64, image: &mut Image<'_>) -> Result<()> {
    let Some(table) = file.export_table()? else { return Ok(()) };
    let offsets = table.addresses().iter().map(|offset| offset.get(object::LittleEndian));
    image.exports.extend(offsets.map(|offset| base + u64::from(offset)));
    for (pointer, index) in table.name_iter() {
        let name = table.name_from_pointer(pointer)?;
        // A lambda further on in the name is only an argument of an ordinary function.
        let start = &name[..name.len().min(32)];
        let function = image.exports.get(usize::from(index.0));
        if name == SCORE_FUNCTION {
            image.on_loading.extend(function);
        } else if name.starts_with(b"??$") || memmem::find(start, b"<lambda_").is_some() {
            image.inline_exports.extend(function);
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
        if !is_continuation {
            image.starts.push(address_at(base, entry, 0)?);
        }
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
