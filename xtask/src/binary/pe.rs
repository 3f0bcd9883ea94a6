//! Windows programs and DLLs.

use anyhow::Result;
use object::read::pe::PeFile64;
use object::{ExportTarget, ImportLibraryFlags, LittleEndian, Object, ObjectKind};

use super::fields::{self, Names};
use super::{Binary, Defect, Kind, Linkage, Need, Symbols};
use crate::model::Version;

/// Text can start with `MZ` too, but has no zero bytes where the PE header's offset ends.
pub fn is_loadable(start: &[u8]) -> bool {
    start.starts_with(b"MZ") && fields::u16_at(start, 62).is_ok_and(|high_half| high_half == 0)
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
    for library in file.import_libraries()? {
        let library = library?;
        let linkage = match library.flags() {
            ImportLibraryFlags::Pe { delay: true } => Linkage::Delayed,
            _ => Linkage::Ordinary,
        };
        binary.needs.push(Need { name: names.copy(library.name())?, linkage });
    }
    for export in file.exports()? {
        if let ExportTarget::Reexport { library, .. } = export?.target() {
            let name = format!("{}.dll", names.copy(library)?.trim_end_matches(".dll"));
            if !binary.needs.iter().any(|need| need.name.eq_ignore_ascii_case(&name)) {
                binary.needs.push(Need { name, linkage: Linkage::Reexported });
            }
        }
    }
    binary.symbols = Some(Symbols::read(file, names)?);
    Ok(())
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
