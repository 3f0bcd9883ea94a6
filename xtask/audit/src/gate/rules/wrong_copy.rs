//! A library that is found but is the wrong one, or that must not ship at all.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bundle, Remark, Rule};
use crate::binary::{Import, Linkage, Symbols};
use crate::host::text::some_of;
use crate::loader::{self, Image, Outcome, Process, Provider};
use crate::model::Os;
use crate::model::tree::file_name;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let files = bundle.contents.tree.files();
    let mut remarks: Vec<Remark> =
        files.filter_map(|(path, _)| must_not_ship(bundle, path)).collect();
    for (path, binary) in bundle.native() {
        for need in binary.needs.iter().filter(|need| loader::is_debug_runtime(&need.name)) {
            let message = format!("needs the debug runtime {}; build in Release mode", need.name);
            remarks.push(Rule::WrongCopy.error(path, message));
        }
    }
    for load in &bundle.loads {
        remarks.extend(load.images().iter().flat_map(|image| symbols(&load.process, image)));
    }
    remarks
}

fn must_not_ship(bundle: &Bundle<'_>, path: &str) -> Option<Remark> {
    let binary = bundle.binaries.get(path)?;
    // A copy under its full version, such as libcuda.so.570.86, is known by its SONAME.
    let name = match (binary.os, binary.install_name.as_deref()) {
        (Os::Linux, Some(soname)) if loader::provider(Os::Linux, soname) != Provider::Bundle => {
            soname
        }
        _ => file_name(path),
    };
    let error = |why: &str| Some(Rule::WrongCopy.error(path, format!("{name} {why}; remove it")));
    match loader::provider(binary.os, name) {
        _ if loader::is_debug_runtime(name) => error("is a debug runtime"),
        _ if loader::is_glibc(name) => {
            error("is part of glibc, which must match the host's loader")
        }
        Provider::Driver => error("belongs to the GPU driver, and must match the user's"),
        Provider::System => Some(Rule::WrongCopy.at(
            bundle.error_if_ours(),
            path,
            format!("every host has {name}, and GPU drivers may need a newer one; remove it"),
        )),
        Provider::GpuRuntime | Provider::Bundle => None,
    }
}

fn symbols(process: &Process<'_>, image: &Image<'_>) -> Vec<Remark> {
    // The loadable rule reports a file whose symbols cannot be read.
    let Some(symbols) = &image.binary.symbols else { return Vec::new() };
    let mut lacking: BTreeMap<Option<&str>, BTreeSet<String>> = BTreeMap::new();
    for need in &symbols.versions_needed {
        if let Some(library) = bound_to(process, image, &need.library)
            && let Some(defined) = &library.binary.symbols
            && !defined.versions_defined.contains(&need.version)
        {
            let version = format!("version {}", need.version);
            lacking.entry(Some(library.path)).or_default().insert(version);
        }
    }
    let scope = Scope::of(process);
    for import in symbols.imports.iter().filter(|import| !import.weak) {
        let library = import.library.as_ref().map(|name| bound_to(process, image, name));
        let is_found = match library {
            // The library is the host's, or the resolve rule has reported it as missing.
            Some(None) => true,
            Some(Some(library)) if image.binary.os != Os::Linux => {
                supplies(process, library, import)
            }
            Some(Some(_)) => scope.defines(import),
            None => {
                scope.defines(import)
                    || loader::could_come_from_host(&import.name, &scope.gpu_libraries)
                    || process
                        .world
                        .interpreter
                        .is_some_and(|interpreter| interpreter.has_symbol(&import.name))
            }
        };
        if !is_found {
            let culprit = library.flatten().map(|library| library.path);
            lacking.entry(culprit).or_default().insert(import.name.clone());
        }
    }
    let describe = |(library, names): (Option<&str>, BTreeSet<String>)| {
        if library.is_none() && names.iter().any(|name| loader::is_c_function(name)) {
            let reason = "it takes the C library's functions without naming that library";
            return Remark::NotChecked(format!("the imports of {}: {reason}", image.path));
        }
        lacks(process, image, library, &Vec::from_iter(names))
    };
    lacking.into_iter().map(describe).collect()
}

fn lacks(
    process: &Process<'_>,
    image: &Image<'_>,
    library: Option<&str>,
    names: &[String],
) -> Remark {
    let needed = image.bindings.iter().filter_map(|binding| bound_to(process, image, binding.name));
    let needed: Vec<&str> = needed.map(|library| library.path).collect();
    let culprit = match library {
        Some(library) => format!("{library} lacks"),
        None if needed.is_empty() => "no loaded library has".to_owned(),
        None => format!("is in none of its libraries ({})", needed.join(", ")),
    };
    let message = format!(
        "imports {}, which {culprit}; ship the copy that it was linked against",
        some_of(names)
    );
    Rule::WrongCopy.error(image.path, message)
}

/// The bundled file that answers `image`'s request for `name`.
fn bound_to<'p, 'a>(
    process: &'p Process<'a>,
    image: &Image<'a>,
    name: &str,
) -> Option<&'p Image<'a>> {
    match image.bindings.iter().find(|binding| binding.name == name)?.outcome {
        Outcome::Bundled(index) => Some(&process.images[index]),
        Outcome::Host(_) | Outcome::Unusable(_) | Outcome::Missing => None,
    }
}

/// Windows and macOS look only in the library that the import names, and in what that re-exports.
fn supplies(process: &Process<'_>, library: &Image<'_>, import: &Import) -> bool {
    let mut pending = vec![library];
    let mut seen = BTreeSet::new();
    while let Some(library) = pending.pop() {
        if library.binary.exports(&import.name) {
            return true;
        }
        // A DLL lists each forwarded name among its own exports.
        if library.binary.os != Os::Macos || !seen.insert(library.path) {
            continue;
        }
        for binding in &library.bindings {
            match binding.outcome {
                _ if binding.linkage != Linkage::Reexported => {}
                Outcome::Bundled(index) => pending.push(&process.images[index]),
                _ => return true,
            }
        }
    }
    false
}

/// Where an ELF import may be defined: in any file of the process.
struct Scope<'a> {
    tables: Vec<&'a Symbols>,
    gpu_libraries: Vec<&'a str>,
    /// Whether some library's symbols are unknown, so that nothing can be called undefined.
    is_incomplete: bool,
}

impl<'a> Scope<'a> {
    fn of(process: &Process<'a>) -> Self {
        let tables: Vec<&Symbols> =
            process.images.iter().filter_map(|image| image.binary.symbols.as_ref()).collect();
        // On macOS, an import that names no library may come from any of the system's.
        let is_elf = process.images[0].binary.os == Os::Linux;
        let is_incomplete = !is_elf || tables.len() < process.images.len();
        let mut scope = Self { tables, gpu_libraries: Vec::new(), is_incomplete };
        for binding in process.images.iter().flat_map(|image| &image.bindings) {
            match binding.outcome {
                Outcome::Bundled(_) | Outcome::Host(Provider::System) => {}
                Outcome::Host(_) => scope.gpu_libraries.push(binding.name),
                Outcome::Unusable(_) | Outcome::Missing => scope.is_incomplete = true,
            }
        }
        scope
    }

    fn defines(&self, import: &Import) -> bool {
        let version = import.version.as_deref();
        self.is_incomplete || self.tables.iter().any(|table| table.defines(&import.name, version))
    }
}
