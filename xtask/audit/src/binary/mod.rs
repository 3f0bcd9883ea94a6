//! Reads ELF, PE and Mach-O files into one record, and the GPU code inside them.
//!
//! The readers state facts and leave judging to the gate. None trusts a size or an offset.

mod authenticode;
pub mod catalogue;
pub mod code_object;
pub mod cuda;
mod elf;
mod fields;
mod hash;
pub mod hip;
pub mod instructions;
pub mod kpack;
mod macho;
mod mapped;
mod pe;
mod pe_imports;
mod signature;
mod symbols;
mod zstd;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use object::{Architecture, Endianness, Object, ObjectSection};

pub use self::authenticode::Authenticode;
pub use self::kpack::KpackMarker;
pub use self::mapped::Mapped;
pub use self::pe::WindowsFacts;
pub use self::symbols::{Import, Symbols, VersionNeed};
use crate::model::{Arch, Os, Version};

/// Only files for little-endian machines are described.
const ENDIAN: Endianness = Endianness::Little;

/// A program or shared library, as its loader sees it.
#[derive(Clone, Debug, Default)]
pub struct Binary {
    pub os: Os,
    pub machine: Machine,
    pub kind: Kind,
    /// The SONAME or the Mach-O install name.
    pub install_name: Option<String>,
    pub needs: Vec<Need>,
    /// DT_RPATH or LC_RPATH: these also serve whatever the file loads.
    pub rpath: Vec<String>,
    /// DT_RUNPATH: these serve the file alone, and switch every DT_RPATH off for it.
    pub runpath: Option<Vec<String>>,
    pub interpreter: Option<String>,
    /// The macOS deployment target, or the Windows subsystem version.
    pub minimum_os: Option<Version>,
    /// The version of the macOS SDK that it was linked with.
    pub sdk: Option<Version>,
    /// `None` for an ELF file that was stripped of its section table, or of the symbols in it.
    pub symbols: Option<Symbols>,
    /// Why a loader would refuse the file.
    pub defects: Vec<Defect>,
    pub kpack: Option<KpackMarker>,
    pub sections: DeviceSections,
    /// The part of the file that this describes: all of it, or one slice of a universal Mach-O.
    pub extent: Range<usize>,
    /// Linked with `-z nodlopen`.
    pub refuses_dlopen: bool,
    /// Whether the header names code at which a program could start.
    pub has_entry_point: bool,
    /// Whether it is a Mach-O file without an LC_UUID command.
    pub lacks_uuid: bool,
    pub windows: Option<WindowsFacts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Supported(Arch),
    Other(Architecture),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Program,
    #[default]
    Library,
}

/// A library that the file names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// As written in the file.
    pub name: String,
    pub linkage: Linkage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Ordinary,
    /// Loaded at the first call, which crashes if it is missing.
    Delayed,
    /// The loader carries on without it.
    Weak,
    /// Supplies symbols that the file exports as its own.
    Reexported,
    /// Opened by name, so that no header lists it.
    OpenedAtRunTime,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    ExecutableStack,
    Segments(String),
    Signature(String),
    /// An ELF file for FreeBSD or another system, by its number.
    Abi(u8),
    /// A Mach-O for iOS or another of Apple's systems, by its number.
    Platform(u32),
}

/// Where GPU code lies, as offsets into [`Binary::extent`].
#[derive(Clone, Debug, Default)]
pub struct DeviceSections {
    pub hip: Option<Range<usize>>,
    pub cuda: Option<Range<usize>>,
    pub metal: Option<Range<usize>>,
}

impl Binary {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::parse(&Mapped::open(path)?).with_context(|| format!("{} is damaged", path.display()))
    }

    /// `None` for anything that no loader takes, such as object files, GPU kernels, debug files and .NET assemblies.
    /// A universal Mach-O yields its first slice.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        Ok(Self::parse_slices(bytes)?.into_iter().next())
    }

    /// One record for each processor that the file serves.
    pub fn parse_slices(bytes: &[u8]) -> Result<Vec<Self>> {
        match Self::sniff(bytes) {
            None => Ok(Vec::new()),
            Some(Os::Linux) if elf::is_debug_file(bytes) => Ok(Vec::new()),
            Some(Os::Windows) if pe::is_debug_file(bytes) || pe::is_managed(bytes) => {
                Ok(Vec::new())
            }
            Some(Os::Linux) => Ok(vec![Self::parse_image(Os::Linux, bytes, 0..bytes.len())?]),
            Some(Os::Windows) => Ok(vec![Self::parse_image(Os::Windows, bytes, 0..bytes.len())?]),
            Some(Os::Macos) => (macho::slices(bytes)?.into_iter())
                .map(|extent| Self::parse_image(Os::Macos, bytes, extent))
                .collect(),
        }
    }

    /// The system whose loader would try a file that starts like this.
    pub fn sniff(start: &[u8]) -> Option<Os> {
        if elf::is_loadable(start) {
            Some(Os::Linux)
        } else if pe::is_loadable(start) {
            Some(Os::Windows)
        } else {
            macho::is_loadable(start).then_some(Os::Macos)
        }
    }

    pub fn runs_on(&self, os: Os, arch: Arch) -> bool {
        self.os == os && self.machine == Machine::Supported(arch)
    }

    pub fn exports(&self, symbol: &str) -> bool {
        self.symbols.as_ref().is_some_and(|symbols| symbols.defines(symbol, None))
    }

    /// Like [`Self::exports`], by the function's name in C. Mach-O puts an underscore before that.
    pub fn exports_function(&self, name: &str) -> bool {
        self.exports(&format!("{}{name}", if self.os == Os::Macos { "_" } else { "" }))
    }

    fn parse_image(os: Os, bytes: &[u8], extent: Range<usize>) -> Result<Self> {
        let image = &bytes[extent.clone()];
        let file = object::File::parse(image)?;
        let mut binary = Self { os, machine: Machine::of(&file), extent, ..Self::default() };
        match &file {
            // The wrong machine is all that there is to say about such a file.
            _ if matches!(binary.machine, Machine::Other(_)) => return Ok(binary),
            object::File::Elf64(elf) => elf::describe(elf, &mut binary)?,
            object::File::Pe64(pe) => pe::describe(pe, &mut binary)?,
            object::File::MachO64(macho) => macho::describe(macho, &mut binary)?,
            _ => bail!("its header names a 64-bit processor in a 32-bit format"),
        }
        let section = |names: &[&str]| section_range(&file, image, names);
        binary.kpack = (section(&[".rocm_kpack_ref", ".kpackrf"])?)
            .map(|range| KpackMarker::parse(&image[range]))
            .transpose()?;
        binary.sections = DeviceSections {
            // Splitting leaves the section's header behind, without its contents.
            hip: if binary.kpack.is_some() { None } else { section(&[".hip_fatbin", ".hip_fat"])? },
            cuda: section(&[".nv_fatbin", ".nv_fatb"])?,
            metal: section(&["__ggml_metallib"])?,
        };
        Ok(binary)
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self::Other(Architecture::Unknown)
    }
}

impl Machine {
    fn of(file: &object::File<'_>) -> Self {
        match file.architecture() {
            Architecture::X86_64 if file.is_little_endian() => Self::Supported(Arch::X64),
            Architecture::Aarch64 if file.is_little_endian() => Self::Supported(Arch::Arm64),
            other => Self::Other(other),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Supported(arch) => arch.fmt(formatter),
            Self::Other(other) => formatter.pad(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// The bytes of the first section with one of these names, unless it is empty.
fn section_range(
    file: &object::File<'_>,
    image: &[u8],
    names: &[&str],
) -> Result<Option<Range<usize>>> {
    let section = names.iter().find_map(|name| file.section_by_name(name));
    let Some((offset, size @ 1..)) = section.and_then(|section| section.file_range()) else {
        return Ok(None);
    };
    fields::range(image, offset, size).with_context(|| format!("section {}", names[0])).map(Some)
}
