//! Windows programs and DLLs.

use anyhow::Result;
use memchr::memmem;
use object::read::pe::{PeFile32, PeFile64};
use object::{ExportTarget, LittleEndian, Object, ObjectKind, pe};

use super::fields::{self, Names};
use super::{Authenticode, Binary, Defect, Kind, Linkage, Need, Symbols, authenticode, pe_imports};
use crate::model::Version;

/// What only a Windows file states.
#[derive(Clone, Debug)]
pub struct WindowsFacts {
    /// Microsoft's linker writes the version of its tools here. LLVM's always writes 14.0.
    pub linker: Version,
    /// The first two numbers of the version resource.
    pub file_version: Option<Version>,
    pub signature: Authenticode,
}

/// The signature and format number that start the fixed part of a version resource.
const VERSION_MAGIC: &[u8] = b"\xbd\x04\xef\xfe\0\0\x01\0";

/// Text can start with `MZ` too, but has no zero bytes where the PE header's offset ends.
pub fn is_loadable(start: &[u8]) -> bool {
    start.starts_with(b"MZ") && fields::u16_at(start, 62).is_ok_and(|high_half| high_half == 0)
}

/// MinGW's `objcopy --only-keep-debug` keeps the headers of the code, without the code.
pub fn is_debug_file(bytes: &[u8]) -> bool {
    PeFile64::parse(bytes).is_ok_and(|file| {
        let mut code = file.section_table().iter().filter(|section| is_code(section)).peekable();
        code.peek().is_some() && code.all(|section| section.size_of_raw_data.get(LittleEndian) == 0)
    })
}

/// A .NET assembly's header names a processor, but the runtime compiles it for any.
pub fn is_managed(bytes: &[u8]) -> bool {
    let header = pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR;
    PeFile32::parse(bytes).is_ok_and(|file| file.data_directory(header).is_some())
        || PeFile64::parse(bytes).is_ok_and(|file| file.data_directory(header).is_some())
}

pub fn describe(file: &PeFile64<'_>, binary: &mut Binary) -> Result<()> {
    let names = &mut Names::for_file(file.data());
    if file.kind() == ObjectKind::Executable {
        binary.kind = Kind::Program;
    }
    let header = &file.nt_headers().optional_header;
    let subsystem = [header.major_subsystem_version, header.minor_subsystem_version];
    binary.minimum_os = Some(Version::new(&subsystem.map(|part| part.get(LittleEndian).into())));
    binary.defects.extend(section_fault(file).map(Defect::Segments));
    binary.has_entry_point = has_entry_point(file);
    binary.windows = Some(WindowsFacts {
        linker: Version::new(
            &[header.major_linker_version, header.minor_linker_version].map(u32::from),
        ),
        file_version: file_version(file),
        signature: authenticode::read(file),
    });
    let (needs, imports) = pe_imports::read(file, names)?;
    binary.needs = needs;
    for export in file.exports()? {
        if let ExportTarget::Reexport { library, .. } = export?.target() {
            let name = format!("{}.dll", names.copy(library)?.trim_end_matches(".dll"));
            if !binary.needs.iter().any(|need| need.name.eq_ignore_ascii_case(&name)) {
                binary.needs.push(Need { name, linkage: Linkage::Reexported });
            }
        }
    }
    let imports = imports.into_iter().map(|(_, import)| import).collect();
    binary.symbols = Some(Symbols::with_imports(imports, file, names)?);
    Ok(())
}

fn is_code(section: &pe::ImageSectionHeader) -> bool {
    section.characteristics.get(LittleEndian).contains(pe::IMAGE_SCN_MEM_EXECUTE)
}

fn has_entry_point(file: &PeFile64<'_>) -> bool {
    let entry = file.nt_headers().optional_header.address_of_entry_point.get(LittleEndian);
    file.section_table().section_containing(entry).is_some_and(is_code)
}

fn file_version(file: &PeFile64<'_>) -> Option<Version> {
    let directory = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE)?;
    let resources = directory.data(file.data(), &file.section_table()).ok()?;
    let start = memmem::find(resources, VERSION_MAGIC)? + VERSION_MAGIC.len();
    let packed = fields::u32_at(resources, start as u64).ok()?;
    Some(Version::new(&[packed >> 16, packed & 0xffff]))
}

fn section_fault(file: &PeFile64<'_>) -> Option<String> {
    let header = &file.nt_headers().optional_header;
    let alignment = header.section_alignment.get(LittleEndian);
    let image_size = u64::from(header.size_of_image.get(LittleEndian));
    let mut free_from = 0;
    for section in file.section_table().iter() {
        let [address, size, offset, file_size] = [
            section.virtual_address,
            section.virtual_size,
            section.pointer_to_raw_data,
            section.size_of_raw_data,
        ]
        .map(|field| u64::from(field.get(LittleEndian)));
        let fault = if file_size > 0 && fields::range(file.data(), offset, file_size).is_err() {
            "runs past the end of the file"
        } else if !address.is_multiple_of(alignment.into()) {
            "is misaligned"
        } else if address < free_from || address + size > image_size {
            "overlaps another or lies outside the image"
        } else {
            free_from = address + size;
            continue;
        };
        return Some(format!("section {} {fault}", String::from_utf8_lossy(section.raw_name())));
    }
    None
}
