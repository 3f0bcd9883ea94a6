//! A floor that the build machine raised: symbol versions, system functions, and the macOS that a
//! file asks for.

use std::collections::BTreeMap;

use super::{Bundle, Remark, Rule};
use crate::binary::{Binary, Import, Linkage, Symbols, VersionNeed};
use crate::host::text::some_of;
use crate::loader::{self, Provider};
use crate::model::tree::file_name;
use crate::model::{Floor, Os, Version};

/// Ends the name of each Accelerate function when `ACCELERATE_NEW_LAPACK` is defined. ggml calls
/// these without asking whether they are there, so a weak import is no protection.
const NEW_LAPACK: &str = "$NEWLAPACK";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut demands = Vec::new();
    let mut remarks = Vec::new();
    for (path, binary) in bundle.native() {
        match (binary.os, &binary.symbols) {
            (Os::Linux, Some(symbols)) => demands.extend(symbol_versions(bundle, path, symbols)),
            (Os::Macos, _) => demands.extend(macos_versions(path, binary)),
            _ => {}
        }
        demands.extend(system_functions(path, binary));
        remarks.extend(unchecked_calls(bundle, path, binary));
    }
    let mut unlimited: BTreeMap<&str, Version> = BTreeMap::new();
    for Demand { path, family, version, cause } in demands {
        match (limit(&bundle.promise.floor, family), version) {
            (Some(limit), version) if version.as_ref().is_none_or(|version| version > limit) => {
                let remedy = match family {
                    "macOS" => "set CMAKE_OSX_DEPLOYMENT_TARGET, and link what is newer weakly",
                    "Windows" => "set _WIN32_WINNT, and find what is newer with GetProcAddress",
                    _ => "build on the floor's system, or in its container",
                };
                let message = format!("{cause}, but the floor is {family} {limit}; {remedy}");
                remarks.push(Rule::Floor.error(path, message));
            }
            // The list of system DLLs already assumes Windows 10.
            (None, Some(version)) if family == "Windows" && version <= Version::new(&[10]) => {}
            (None, Some(version)) if unlimited.get(family).is_none_or(|known| version > *known) => {
                unlimited.insert(family, version);
            }
            _ => {}
        }
    }
    remarks.extend(unlimited.into_iter().map(|(family, version)| {
        Remark::NotChecked(format!(
            "the {family} floor: none is stated, and the bundle needs {version}"
        ))
    }));
    remarks
}

/// The most that one file asks of one part of the system.
struct Demand<'a> {
    path: &'a str,
    /// As [`Floor::limits`] names it.
    family: &'static str,
    /// `None` for what no release of the system can be relied on to have.
    version: Option<Version>,
    cause: String,
}

fn limit<'a>(floor: &'a Floor, family: &str) -> Option<&'a Version> {
    floor.limits().into_iter().find(|(name, _)| *name == family).map(|(_, limit)| limit)
}

fn symbol_versions<'a>(bundle: &Bundle<'_>, path: &'a str, symbols: &Symbols) -> Vec<Demand<'a>> {
    let is_from_host = |need: &&VersionNeed| {
        loader::provider(Os::Linux, &need.library) == Provider::System
            && !bundle.contents.tree.nodes().any(|(path, _)| file_name(path) == need.library)
    };
    let mut needs: Vec<_> = (symbols.versions_needed.iter())
        .filter_map(|need| Some((family_and_version(&need.version)?, need)))
        .collect();
    needs.sort_by(|((_, left), _), ((_, right), _)| {
        (right.is_none(), right).cmp(&(left.is_none(), left))
    });
    let mut demands: Vec<Demand<'_>> = Vec::new();
    for ((family, version), need) in needs {
        if demands.iter().any(|demand| demand.family == family) || !is_from_host(&need) {
            continue;
        }
        let users =
            symbols.imports.iter().filter(|import| import.version.as_ref() == Some(&need.version));
        let cause = match &users.map(|import| &import.name).collect::<Vec<_>>()[..] {
            [] => format!("needs {} of {}", need.version, need.library),
            names => format!("needs {} for {}", need.version, some_of(names)),
        };
        demands.push(Demand { path, family, version, cause });
    }
    demands
}

fn family_and_version(symbol_version: &str) -> Option<(&'static str, Option<Version>)> {
    match symbol_version.split_once('_')? {
        // Marks packed relocations, which older loaders would silently ignore.
        ("GLIBC", "ABI_DT_RELR") => Some(("glibc", Some(Version::new(&[2, 36])))),
        // GLIBC_PRIVATE and the later ABI markers have no number.
        ("GLIBC", number) => Some(("glibc", number.parse().ok())),
        ("GLIBCXX", number) => Some(("GLIBCXX", Some(number.parse().ok()?))),
        ("CXXABI", number) => Some(("CXXABI", Some(number.parse().ok()?))),
        ("GCC", number) => Some(("GCC", Some(number.parse().ok()?))),
        _ => None,
    }
}

fn macos_versions<'a>(path: &'a str, binary: &Binary) -> Vec<Demand<'a>> {
    let demand = |version, cause| Demand { path, family: "macOS", version: Some(version), cause };
    let own = (binary.minimum_os.iter())
        .map(|version| demand(version.clone(), format!("is built for macOS {version}")));
    let libraries =
        binary.needs.iter().filter(|need| need.linkage != Linkage::Weak).filter_map(|need| {
            let version = loader::first_macos_with(&need.name)?;
            let cause = format!("needs {}, which came with macOS {version}", need.name);
            Some(demand(version, cause))
        });
    own.chain(libraries).collect()
}

/// The newest of the system's functions without which the file does not load.
fn system_functions<'a>(path: &'a str, binary: &Binary) -> Option<Demand<'a>> {
    let is_optional = |import: &Import| {
        let need = binary.needs.iter().find(|need| Some(&need.name) == import.library.as_ref());
        import.weak
            || need.is_some_and(|need| [Linkage::Weak, Linkage::Delayed].contains(&need.linkage))
    };
    let (version, names) = newest_imports(binary, |import| !is_optional(import))?;
    let family = if binary.os == Os::Macos { "macOS" } else { "Windows" };
    let cause = format!("imports {names}, which came with {family} {version}");
    Some(Demand { path, family, version: Some(version), cause })
}

/// A weak import lets the file load, and then crashes at the call. A stranger's floor is only a
/// guess, so there this is a warning.
fn unchecked_calls(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> Option<Remark> {
    let limit = bundle.promise.floor.macos.as_ref()?;
    let (version, names) =
        newest_imports(binary, |import| import.weak && import.name.contains(NEW_LAPACK))?;
    let message = format!(
        "imports {names} weakly, which ggml calls without a check and which came with macOS \
         {version}, but the floor is macOS {limit}; raise the floor, or build with GGML_BLAS=OFF"
    );
    (version > *limit).then(|| Rule::Floor.at(bundle.error_if_ours(), path, message))
}

/// Of the chosen imports from the system, those that came last, and when.
fn newest_imports(
    binary: &Binary,
    is_chosen: impl Fn(&Import) -> bool,
) -> Option<(Version, String)> {
    let is_system = |library: &String| loader::provider(binary.os, library) == Provider::System;
    let mut by_version: BTreeMap<Version, Vec<&str>> = BTreeMap::new();
    for import in &binary.symbols.as_ref()?.imports {
        if let Some(version) = loader::first_release_with(binary.os, &import.name)
            && import.library.as_ref().is_none_or(is_system)
            && is_chosen(import)
        {
            by_version.entry(version).or_default().push(&import.name);
        }
    }
    by_version.pop_last().map(|(version, names)| (version, some_of(&names)))
}
