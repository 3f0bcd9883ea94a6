//! A floor that the build machine raised: symbol versions, and the macOS that a file asks for.

use std::collections::BTreeMap;

use super::{Bundle, Remark, Rule};
use crate::audit::loader::{self, Provider};
use crate::binary::{Binary, Linkage, Symbols, VersionNeed};
use crate::host::text::some_of;
use crate::model::tree::file_name;
use crate::model::{Floor, Os, Version};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut demands = Vec::new();
    for (path, binary) in bundle.native() {
        match (binary.os, &binary.symbols) {
            (Os::Linux, Some(symbols)) => demands.extend(symbol_versions(bundle, path, symbols)),
            (Os::Macos, _) => demands.extend(macos_versions(path, binary)),
            _ => {}
        }
    }
    let mut remarks = Vec::new();
    let mut unlimited: BTreeMap<&str, Version> = BTreeMap::new();
    for Demand { path, family, version, cause } in demands {
        match (limit(&bundle.promise.floor, family), version) {
            (Some(limit), version) if version.as_ref().is_none_or(|version| version > limit) => {
                let remedy = match family {
                    "macOS" => "set CMAKE_OSX_DEPLOYMENT_TARGET, and link newer libraries weakly",
                    _ => "build on the floor's system, or in its container",
                };
                let message = format!("{cause}, but the floor is {family} {limit}; {remedy}");
                remarks.push(Rule::Floor.error(path, message));
            }
            (None, Some(version)) if unlimited.get(family).is_none_or(|it| version > *it) => {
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
        let users = symbols.imports.iter().filter(|it| it.version.as_ref() == Some(&need.version));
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
