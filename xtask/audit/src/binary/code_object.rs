//! AMD's kernel files, `.co` and `.hsaco`: an ELF file for one GPU, or an offload bundle of those.
//!
//! Only headers are read, since a bundle holds a gigabyte of them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use object::elf;

use super::{fields, hip};

/// The low byte of an ELF header's flags, from `EF_AMDGPU_MACH` in LLVM.
#[rustfmt::skip]
const TARGETS: &[(u8, &str)] = &[
    (0x2c, "gfx900"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x3f, "gfx90a"), (0x32, "gfx90c"),
    (0x4c, "gfx942"), (0x4f, "gfx950"), (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"),
    (0x42, "gfx1013"), (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"),
    (0x3e, "gfx1034"), (0x3d, "gfx1035"), (0x45, "gfx1036"), (0x41, "gfx1100"), (0x46, "gfx1101"),
    (0x47, "gfx1102"), (0x44, "gfx1103"), (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"),
    (0x58, "gfx1153"), (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// Stands for a GPU whose number is not in the table.
const UNKNOWN: &str = "another GPU";

/// The targets that the file has code for.
pub fn targets(bytes: &[u8]) -> Result<BTreeSet<String>> {
    ensure!(!bytes.is_empty(), "it is empty");
    let targets = match bytes.starts_with(&elf::ELFMAG) {
        true => BTreeSet::from([elf_target(bytes)?.to_owned()]),
        false => hip::listed_targets(bytes).context("it is no ELF file or whole offload bundle")?,
    };
    ensure!(!targets.is_empty(), "it holds no GPU code");
    Ok(targets)
}

/// A GPU that is newer than the table gets the benefit of the doubt.
pub fn runs_on(built: &str, gpu: &str) -> bool {
    hip::runs_on(built, gpu) || built == UNKNOWN && !is_known(gpu)
}

/// Whether the ELF files for this GPU can be told from those for other new ones.
pub fn is_known(gpu: &str) -> bool {
    TARGETS.iter().any(|(_, name)| *name == gpu)
}

fn elf_target(bytes: &[u8]) -> Result<&'static str> {
    let header = fields::slice(bytes, 0, 64).context("its header")?;
    ensure!(fields::u16_at(header, 18)? == elf::EM_AMDGPU.0, "it is not code for an AMD GPU");
    // Linkers write the section table last, so a file that is cut short loses it.
    let table_size = 64 * u64::from(fields::u16_at(header, 60)?);
    fields::range(bytes, fields::u64_at(header, 40)?, table_size).context("its section table")?;
    ensure!(fields::u16_at(header, 56)? > 0, "it has no segment to load");
    let known = TARGETS.iter().find(|(number, _)| *number == header[48]);
    Ok(known.map_or(UNKNOWN, |(_, name)| name))
}
