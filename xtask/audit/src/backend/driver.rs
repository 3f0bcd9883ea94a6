//! What a GPU's driver says about this machine.
//!
//! A driver can crash or hang, so only a child process may ask one.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fmt;
use std::mem::ManuallyDrop;

use anyhow::{Result, anyhow};
use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::model::Gfx;

#[derive(Default, Deserialize, Serialize)]
pub struct Driver {
    /// Whether the driver started, and offered a GPU.
    pub is_usable: bool,
    /// A driver that hangs would hang the bundle's programs too, each until its own time limit.
    pub has_hung: bool,
    pub gpus: Vec<FoundGpu>,
    /// What the backend's `causes.toml` tests and quotes, by name.
    pub facts: BTreeMap<String, String>,
}

#[derive(Deserialize, Serialize)]
pub struct FoundGpu {
    pub name: String,
    /// `None` for a backend whose code serves every GPU.
    pub gfx: Option<Gfx>,
}

impl Driver {
    pub fn note(&mut self, fact: &str, value: impl ToString) {
        self.facts.insert(fact.to_owned(), value.to_string());
    }
}

impl fmt::Display for FoundGpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.gfx.iter().try_for_each(|gfx| write!(formatter, " ({gfx})"))
    }
}

/// Some drivers crash when they are unloaded, so the library stays open.
pub(super) fn open(name: &str) -> Result<ManuallyDrop<Library>> {
    // SAFETY: running the driver's initialisers is what the child process exists to risk.
    let library = unsafe { Library::new(name) }.map_err(anyhow::Error::new);
    // Windows' message does not name the file.
    library
        .map(ManuallyDrop::new)
        .map_err(|error| anyhow!("{name} does not load ({})", error.root_cause()))
}

/// The C string at the start of a buffer that a driver has filled.
pub(super) fn text_in(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
