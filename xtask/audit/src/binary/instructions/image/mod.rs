//! A file as it lies in memory: its code, the functions that its tables name, and its pointers.
//! Only tables that survive stripping are relied on.

mod elf;
mod macho;
mod pe;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use object::pod::{self, Pod};
use object::{Architecture, Object};

/// ggml calls this in every CPU variant, in order to choose one.
const SCORE_FUNCTION: &[u8] = b"ggml_backend_score";

#[derive(Default)]
pub struct Image<'a> {
    pub is_x64: bool,
    /// Everything that is loaded from the file, by address.
    memory: BTreeMap<u64, &'a [u8]>,
    pub code: Vec<(u64, &'a [u8])>,
    /// The parts of `code` that are data, or code for another processor.
    pub holes: Vec<Range<u64>>,
    /// The address that the offsets in a Windows file count from. `None` for any other file.
    pub windows_base: Option<u64>,
    pub starts: Vec<u64>,
    /// Functions that were exported on purpose. Only Windows exports nothing by default.
    pub exports: Vec<u64>,
    /// Templates and lambdas that are exported only because CMake exported every symbol. Other files
    /// never call these, because they compile their own copies.
    pub inline_exports: BTreeSet<u64>,
    /// Functions that run when the file is opened, scored or closed.
    pub on_loading: Vec<u64>,
    /// The address that each pointer in the file's data holds once it is loaded.
    pub pointers: BTreeMap<u64, u64>,
    /// The system functions that matter here, by the address of the pointer to each.
    pub imports: BTreeMap<u64, Import>,
    pub level_needed: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Import {
    /// It tells what the processor has.
    Query,
    NeverReturns,
}

impl<'a> Image<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let file = object::File::parse(bytes)?;
        let mut image =
            Self { is_x64: file.architecture() == Architecture::X86_64, ..Self::default() };
        match &file {
            object::File::Elf64(file) => elf::read(file, &mut image)?,
            object::File::Pe64(file) => pe::read(file, &mut image)?,
            object::File::MachO64(file) => macho::read(file, &mut image)?,
            _ => bail!("it is no 64-bit file"),
        }
        // Sections that overlap could otherwise multiply the work.
        let size: usize = image.code.iter().map(|(_, code)| code.len()).sum();
        ensure!(size <= bytes.len(), "its code sections overlap");
        image.code.sort_by_key(|&(address, _)| address);
        image.starts.extend(&image.on_loading);
        Ok(image)
    }

    pub fn is_windows(&self) -> bool {
        self.windows_base.is_some()
    }

    /// From `address` to the end of its segment. Empty where the file loads nothing.
    pub fn bytes_at(&self, address: u64) -> &'a [u8] {
        let segment = self.memory.range(..=address).next_back();
        segment.and_then(|(start, bytes)| bytes.get((address - start) as usize..)).unwrap_or(&[])
    }

    /// As much of a table as the file really holds.
    fn table(&self, address: u64, size: u64) -> &'a [u8] {
        let bytes = self.bytes_at(address);
        bytes.get(..size as usize).unwrap_or(bytes)
    }

    pub fn word_at(&self, address: u64) -> Option<u64> {
        self.bytes_at(address).first_chunk().map(|&bytes| u64::from_le_bytes(bytes))
    }

    /// `address`, and where it leads if it holds a pointer. Shared code reaches even its own
    /// variables through one, and such a variable may point to a function.
    pub fn chain(&self, address: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(address), |slot| self.pointers.get(slot).copied()).take(3)
    }

    /// Notes that the pointers in a table are called on loading.
    fn add_constructors(&mut self, address: u64, size: u64) {
        let table = self.pointers.range(address..address.saturating_add(size));
        self.on_loading.extend(table.map(|(_, &function)| function));
    }

    /// Notes that the loader fills `slot` with a symbol's address, which is `None` for an import.
    fn bind(&mut self, slot: u64, name: &[u8], address: Option<u64>) {
        self.add_import(slot, name);
        match address {
            Some(address) => self.pointers.insert(slot, address),
            None => self.pointers.remove(&slot),
        };
    }

    fn add_import(&mut self, address: u64, name: &[u8]) {
        let name = &name[name.iter().take_while(|&&letter| letter == b'_').count()..];
        let import = match name {
            b"getauxval" | b"sysctlbyname" | b"sysctl" | b"IsProcessorFeaturePresent" => {
                Import::Query
            }
            b"abort" | b"exit" | b"ggml_abort" | b"assert_fail" | b"assert_rtn" | b"cxa_throw"
            | b"cxa_rethrow" | b"stack_chk_fail" | b"Unwind_Resume" => Import::NeverReturns,
            // These are the `std::__throw_` functions of libstdc++.
            [b'Z', b'S', b't', _, _, rest @ ..] if rest.starts_with(b"__throw_") => {
                Import::NeverReturns
            }
            _ => return,
        };
        self.imports.insert(address, import);
    }
}

/// As many whole records as `bytes` hold.
fn records<Record: Pod>(bytes: &[u8]) -> &[Record] {
    let count = bytes.len() / size_of::<Record>();
    pod::slice_from_bytes(bytes, count).map_or(&[], |(records, _)| records)
}

/// Each aligned word that is not zero, with its address.
fn words(address: u64, bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    let words = bytes.as_chunks().0.iter().enumerate().filter(|(_, word)| **word != [0; 8]);
    words.map(move |(at, &word)| (address.wrapping_add(at as u64 * 8), u64::from_le_bytes(word)))
}
