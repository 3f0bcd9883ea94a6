//! What the auditor needs to know about a backend.

use anyhow::Result;

use super::{Driver, Shipped, ShippedFile, Targets};
use crate::model::tree::library_stem;
use crate::model::{Backend, Os};
use crate::report::Remark;

pub struct Description {
    pub backend: Backend,
    pub systems: &'static [Os],
    /// The words by which an asset's name says that it is for this backend.
    pub name_words: &'static [&'static str],
    pub ggml: Ggml,
    pub evidence: Evidence,
    pub libraries: Libraries,
    pub data_files: Option<DataFiles>,
    pub devices: Devices,
    /// Set if the backend compiles separate code for each kind of GPU.
    pub targets: Option<Targets>,
}

/// The names that ggml uses for the backend.
pub struct Ggml {
    /// The CMake option that turns it on.
    pub switch: Option<&'static str>,
    pub target: &'static str,
    /// The compile definition without which ggml never registers a linked backend.
    pub define: Option<&'static str>,
    /// A source file that its assertions name. Set where a project may have kernels of its own,
    /// so that kernels alone do not prove that ggml's part is there.
    pub source_file: Option<&'static str>,
}

/// How a binary shows that it holds the backend.
pub struct Evidence {
    /// Completes "it holds ...".
    pub name: &'static str,
    pub is_in: fn(&ShippedFile<'_>) -> bool,
    /// Examines a file that holds the backend for anything else that it needs.
    pub check: fn(&Shipped<'_>, &ShippedFile<'_>) -> Option<Remark>,
}

/// The shared libraries that the backend needs at run time. Each is given by its stem.
pub struct Libraries {
    /// They come with the GPU driver and never ship. Each has the prefix of its symbols.
    pub drivers: &'static [(&'static str, &'static str)],
    /// Parts of the file names of what a driver loads by itself.
    pub driver_parts: &'static [&'static str],
    /// The GPU runtime. These are prefixes, because Windows puts a version into the stem.
    pub runtime: &'static [&'static str],
    pub runtime_symbol_prefixes: &'static [&'static str],
    pub dlopened: &'static [Dlopened],
    /// Prefixes of the runtime's DLLs that ship even if the host supplies the rest. Windows would
    /// otherwise take the driver's copies in System32, which it searches before PATH.
    pub beside_programs: &'static [&'static str],
    pub static_runtime: Option<StaticRuntime>,
    pub layout: fn(Os) -> Layout,
}

impl Libraries {
    pub const NONE: Self = Self {
        drivers: &[],
        driver_parts: &[],
        runtime: &[],
        runtime_symbol_prefixes: &[],
        dlopened: &[],
        beside_programs: &[],
        static_runtime: None,
        layout: |_| Layout { programs: "", runtime: "" },
    };

    /// Whether a library of the runtime ships whatever the leg's `runtime` says.
    pub fn always_ships(&self, os: Os, name: &str) -> bool {
        let stem = library_stem(name);
        os == Os::Windows && self.beside_programs.iter().any(|start| stem.starts_with(start))
    }
}

/// A library that the backend cannot do without. If no file imports it, it was linked in.
pub struct StaticRuntime {
    pub stem: &'static str,
    /// The driver's library, which the linked-in runtime opens by name.
    pub driver: fn(Os) -> &'static str,
}

/// A library that another opens by name at run time, so that no header lists it.
pub struct Dlopened {
    pub os: Os,
    /// The prefix of the opener's file name.
    pub opener: &'static str,
    pub name: &'static str,
    /// The prefix that its name keeps from release to release.
    pub any_version: &'static str,
    /// Set if the opener works without it. Names the feature that the library brings.
    pub optional_for: Option<&'static str>,
}

/// Folders in the bundle. Each is empty or ends in a slash.
#[derive(Clone, Copy)]
pub struct Layout {
    pub programs: &'static str,
    pub runtime: &'static str,
}

/// Files beside the binaries, in which the backend or its runtime keeps kernels.
pub struct DataFiles {
    /// Tells them by their path and their first bytes. The gate keeps the contents of these.
    pub is_one: fn(&str, &[u8]) -> bool,
    pub check: fn(&Shipped<'_>) -> Vec<Remark>,
}

/// The GPUs on which the backend runs.
pub struct Devices {
    /// For the release notes.
    pub kind: &'static str,
    /// What a user must have installed.
    pub driver: fn(Os) -> Option<&'static str>,
    /// What ggml calls them, before the number.
    pub names: &'static [&'static str],
    /// The texts around a device's product name in ggml's log. `{}` is the device's number.
    pub log_line: Option<[&'static str; 2]>,
    /// A variable and the value with which the backend finds no device.
    pub hidden_by: Option<(&'static str, &'static str)>,
    /// Fills in what the driver says. An error means that its library cannot be loaded.
    pub ask: fn(&mut Driver) -> Result<()>,
    /// The text of the backend's `causes.toml`.
    pub causes: &'static str,
}

impl Devices {
    pub const NONE: Self = Self {
        kind: "none",
        driver: |_| None,
        names: &[],
        log_line: None,
        hidden_by: None,
        ask: |_| Ok(()),
        causes: "",
    };
}
