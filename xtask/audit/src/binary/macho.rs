//! Mach-O files, thin or universal.

use std::ops::Range;

use anyhow::{Result, anyhow};
use object::read::macho::{FatArch, LoadCommandVariant, MachOFatFile, MachOFile64};
use object::{Object, ObjectKind, ObjectSegment, macho};

use super::fields::{self, Names};
use super::{Binary, Defect, ENDIAN, Kind, Linkage, Machine, Need, Symbols, signature};
use crate::model::{Arch, Version};

/// A Java class has the universal magic too, followed by a number of 45 or more.
const MOST_SLICES: u32 = 16;

pub fn is_loadable(start: &[u8]) -> bool {
    let word = |offset| fields::u32_at(start, offset).ok();
    match word(0) {
        Some(macho::MH_MAGIC | macho::MH_MAGIC_64) => {
            word(12).is_none_or(|kind| ![macho::MH_OBJECT.0, macho::MH_DSYM.0].contains(&kind))
        }
        Some(macho::FAT_CIGAM | macho::FAT_CIGAM_64) => {
            word(4).is_some_and(|count| count.swap_bytes() <= MOST_SLICES)
        }
        _ => false,
    }
}

pub fn slices(bytes: &[u8]) -> Result<Vec<Range<usize>>> {
    match fields::u32_at(bytes, 0)? {
        macho::FAT_CIGAM => universal_slices::<macho::FatArch32>(bytes),
        macho::FAT_CIGAM_64 => universal_slices::<macho::FatArch64>(bytes),
        _ => Ok(std::iter::once(0..bytes.len()).collect()),
    }
}

fn universal_slices<Slice: FatArch>(bytes: &[u8]) -> Result<Vec<Range<usize>>> {
    let mut extents = Vec::new();
    for slice in MachOFatFile::<Slice>::parse(bytes)?.arches() {
        let (offset, size) = slice.file_range();
        let extent = fields::range(bytes, offset, size)?;
        // The slices of a universal static library are archives.
        if is_loadable(&bytes[extent.clone()]) {
            extents.push(extent);
        }
    }
    Ok(extents)
}

pub fn describe(file: &MachOFile64<'_>, binary: &mut Binary) -> Result<()> {
    let names = &mut Names::for_file(file.data());
    let is_arm = binary.machine == Machine::Supported(Arch::Arm64);
    if file.kind() == ObjectKind::Executable {
        binary.kind = Kind::Program;
    }
    let page_size = if is_arm { 16 << 10 } else { 4 << 10 };
    binary.defects.extend(segment_fault(file, page_size).map(Defect::Segments));
    binary.has_entry_point =
        has_command(file, macho::LC_MAIN) || has_command(file, macho::LC_UNIXTHREAD);
    binary.lacks_uuid = !has_command(file, macho::LC_UUID);
    let mut signature = None;
    for command in file.macho_load_commands()? {
        let command = command?;
        let mut text = |string| names.copy(command.string(ENDIAN, string)?);
        match command.variant()? {
            LoadCommandVariant::Dylib(need) => {
                let linkage = linkage(command.cmd());
                binary.needs.push(Need { name: text(need.dylib.name)?, linkage });
            }
            LoadCommandVariant::IdDylib(id) => binary.install_name = Some(text(id.dylib.name)?),
            LoadCommandVariant::Rpath(rpath) => binary.rpath.push(text(rpath.path)?),
            LoadCommandVariant::VersionMin(minimum) => {
                binary.minimum_os = Some(version(minimum.version.get(ENDIAN)));
            }
            LoadCommandVariant::BuildVersion(build, _) => match build.platform.get(ENDIAN) {
                macho::PLATFORM_MACOS => {
                    binary.minimum_os = Some(version(build.minos.get(ENDIAN)));
                    binary.sdk = Some(version(build.sdk.get(ENDIAN)));
                }
                // Written beside the macOS one in a library that also serves iPad apps.
                macho::PLATFORM_MACCATALYST => {}
                other => binary.defects.push(Defect::Platform(other.0)),
            },
            LoadCommandVariant::LinkeditData(data) if command.cmd() == macho::LC_CODE_SIGNATURE => {
                signature = Some(data);
            }
            _ => {}
        }
    }
    let verdict = match signature {
        Some(command) => signature::verify(file.data(), command),
        None if is_arm => Err(anyhow!("it has no code signature")),
        None => Ok(()),
    };
    binary.defects.extend(verdict.err().map(|error| Defect::Signature(format!("{error:#}"))));
    binary.symbols = Some(Symbols::read(file, names)?);
    Ok(())
}

fn has_command(file: &MachOFile64<'_>, kind: macho::LoadCommandType) -> bool {
    let commands = file.macho_load_commands().into_iter().flatten();
    commands.map_while(Result::ok).any(|command| command.cmd() == kind)
}

fn linkage(command: macho::LoadCommandType) -> Linkage {
    match command {
        macho::LC_LOAD_WEAK_DYLIB => Linkage::Weak,
        macho::LC_REEXPORT_DYLIB => Linkage::Reexported,
        macho::LC_LAZY_LOAD_DYLIB => Linkage::Delayed,
        _ => Linkage::Ordinary,
    }
}

fn version(macho::Version(packed): macho::Version) -> Version {
    let parts = [packed >> 16, packed >> 8 & 0xff, packed & 0xff];
    Version::new(if parts[2] == 0 { &parts[..2] } else { &parts })
}

fn segment_fault(file: &MachOFile64<'_>, page_size: u64) -> Option<String> {
    file.segments().find_map(|segment| {
        let (offset, size) = segment.file_range();
        let fault = if fields::range(file.data(), offset, size).is_err() {
            "runs past the end of the file"
        } else if size > segment.size() {
            "is larger in the file than in memory"
        } else if !segment.address().is_multiple_of(page_size) || !offset.is_multiple_of(page_size)
        {
            "is misaligned"
        } else {
            return None;
        };
        Some(format!("segment {} {fault}", segment.name().ok().flatten().unwrap_or("?")))
    })
}
