//! Who supplies a library or a symbol. Staging and the gate share this, and `hosts.toml` has the lists.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::backend::{self, Description, Dlopened};
use crate::host::text::starts_with_any;
use crate::model::tree::{file_name, library_stem};
use crate::model::{Backend, Floor, Os, Version};

pub(super) static HOSTS: LazyLock<Hosts> =
    LazyLock::new(|| toml::from_str(include_str!("hosts.toml")).expect("hosts.toml is valid"));

type ByRelease = BTreeMap<Version, Vec<String>>;

#[derive(Deserialize)]
pub(super) struct Hosts {
    debug_runtimes: Vec<String>,
    linux: Linux,
    windows: Windows,
    macos: Macos,
    pub interpreters: Vec<super::Interpreter>,
}

#[derive(Deserialize)]
struct Linux {
    glibc: Vec<String>,
    other_libraries: Vec<String>,
    symbol_prefixes: Vec<String>,
    math_functions: Vec<String>,
    c_functions: Vec<String>,
    manylinux: BTreeMap<Version, Floor>,
}

#[derive(Deserialize)]
struct Windows {
    api_set_prefixes: Vec<String>,
    libraries: Vec<String>,
    visual_cpp: Vec<String>,
    functions: ByRelease,
}

#[derive(Deserialize)]
struct Macos {
    libraries: ByRelease,
    functions: ByRelease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Every clean installation has it.
    System,
    /// It comes with the GPU driver, must match that driver, and so never ships.
    Driver,
    /// Part of a GPU runtime: bundled, unless the leg says that the host has it.
    GpuRuntime,
    /// Anything else, such as the OpenMP and Visual C++ runtimes.
    Bundle,
}

/// `name` is as a file writes it, so on macOS it is a path.
pub fn provider(os: Os, name: &str) -> Provider {
    let is_system = match os {
        Os::Linux => is_glibc(name) || is_among(name, &HOSTS.linux.other_libraries),
        Os::Windows => {
            let name = name.to_lowercase();
            starts_with_any(&name, &HOSTS.windows.api_set_prefixes)
                || is_among(name.trim_end_matches(".dll"), &HOSTS.windows.libraries)
        }
        Os::Macos => first_macos_with(name).is_some(),
    };
    if is_system {
        Provider::System
    } else if os != Os::Macos && driver(name).is_some() {
        Provider::Driver
    } else if gpu_runtime(name).is_some() {
        Provider::GpuRuntime
    } else {
        Provider::Bundle
    }
}

/// The backend that a driver or GPU runtime library serves.
pub fn gpu_backend(name: &str) -> Option<Backend> {
    driver(name).map(|(backend, _)| backend).or_else(|| Some(gpu_runtime(name)?.backend))
}

pub fn is_glibc(name: &str) -> bool {
    is_among(name, &HOSTS.linux.glibc)
}

/// What a wheel may need if its tag names this glibc.
pub fn manylinux_floor(glibc: Version) -> Floor {
    let policy = HOSTS.linux.manylinux.range(&glibc..).next().map(|(_, floor)| floor.clone());
    Floor { glibc: Some(glibc), ..policy.unwrap_or_default() }
}

/// Whether it is one of the C library's commonest functions.
pub fn is_c_function(symbol: &str) -> bool {
    is_among(symbol, &HOSTS.linux.c_functions)
}

/// The first macOS that has the system library at `path`.
pub fn first_macos_with(path: &str) -> Option<Version> {
    let name = match path.strip_prefix("/System/Library/Frameworks/") {
        Some(framework) => framework.split_once(".framework/")?.0,
        None => path.strip_prefix("/usr/lib/")?,
    };
    first_release(&HOSTS.macos.libraries, |library| library == name)
}

/// The first release of `os` that has `symbol`, if that is one of the recent functions.
pub fn first_release_with(os: Os, symbol: &str) -> Option<Version> {
    match os {
        Os::Linux => None,
        Os::Macos => first_release(&HOSTS.macos.functions, |part| symbol.contains(part)),
        Os::Windows => first_release(&HOSTS.windows.functions, |name| name == symbol),
    }
}

pub fn is_debug_runtime(name: &str) -> bool {
    let stem = library_stem(name);
    is_among(&stem, &HOSTS.debug_runtimes) || stem.starts_with("clang_rt")
}

/// Whether it is part of the Visual C++ runtime, under its own name or delvewheel's longer one.
pub fn is_visual_cpp(name: &str) -> bool {
    starts_with_any(&library_stem(name), &HOSTS.windows.visual_cpp)
}

/// Whether a host library might define an ELF symbol that was imported without a version.
///
/// glibc and libstdc++ version all of theirs, so such an import is theirs only if the importer
/// was linked without naming them. `gpu_libraries` are those that the host supplies.
pub fn could_come_from_host(symbol: &str, gpu_libraries: &[&str]) -> bool {
    let is_math = |name| is_among(name, &HOSTS.linux.math_functions);
    let could_be_in = |library: &&str| match (driver(library), gpu_runtime(library)) {
        (Some((_, prefix)), _) => symbol.starts_with(prefix),
        (_, Some(backend)) => starts_with_any(symbol, backend.libraries.runtime_symbol_prefixes),
        (None, None) => false,
    };
    starts_with_any(symbol, &HOSTS.linux.symbol_prefixes)
        || is_math(symbol)
        || symbol.strip_suffix(['f', 'l']).is_some_and(is_math)
        || gpu_libraries.iter().any(could_be_in)
}

/// The libraries that `library` opens by name at run time, so that no header lists them.
pub fn dlopened(os: Os, library: &str) -> impl Iterator<Item = &'static Dlopened> + use<> {
    let name = file_name(library).to_lowercase();
    let all = backend::ALL.iter().flat_map(|backend| backend.libraries.dlopened);
    all.filter(move |opened| opened.os == os && name.starts_with(opened.opener))
}

/// What `library` cannot work without, beyond what it links.
pub fn opened_at_run_time(os: Os, library: &str) -> Vec<String> {
    let required = dlopened(os, library).filter(|opened| opened.optional_for.is_none());
    required.map(|opened| opened.name.to_owned()).collect()
}

/// The backend whose driver this library is, and the prefix of its symbols.
fn driver(name: &str) -> Option<(Backend, &'static str)> {
    let stem = library_stem(name);
    backend::ALL.iter().find_map(|Description { backend, libraries, .. }| {
        let (_, prefix) = libraries.drivers.iter().find(|(driver, _)| *driver == stem)?;
        Some((*backend, *prefix))
    })
}

fn gpu_runtime(name: &str) -> Option<&'static Description> {
    let stem = library_stem(name);
    backend::ALL.iter().copied().find(|backend| starts_with_any(&stem, backend.libraries.runtime))
}

fn first_release(lists: &ByRelease, is_wanted: impl Fn(&str) -> bool) -> Option<Version> {
    let (release, _) = lists.iter().find(|(_, names)| names.iter().any(|name| is_wanted(name)))?;
    Some(release.clone())
}

fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|other| other == name)
}
