//! Finds the licences of the code that is compiled into our own binaries.
//!
//! Every licence file of the source ships. Ninja knows which files were really compiled, and so
//! which of those licences belong to a component of this bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Built;
use super::licence_texts::{self, covered_folder, is_licence_file};
use super::origin::{LICENCES, Origin};
use crate::backend::Sdk;
use crate::binary::Mapped;
use crate::host::files;
use crate::source::Source;
use crate::toolchain::Headers;

/// Holds the notices that were found in the comments of a component's code.
const NOTICES_FILE: &str = "notices-in-code.txt";

/// The source itself, and each other project whose code was compiled.
pub(super) fn origins(built: &Built<'_>) -> Result<(Origin, Vec<Origin>)> {
    let compiled = built.cmake.compiled_files()?;
    let (source, mut others) = in_source(built, &compiled)?;
    for headers in built.headers {
        others.push(of_headers(built, headers)?);
    }
    if let Some(sdk) = &built.build.tools.sdk {
        others.extend(of_sdk(built, sdk, &compiled)?);
    }
    Ok((source, others))
}

fn in_source(built: &Built<'_>, compiled: &BTreeSet<String>) -> Result<(Origin, Vec<Origin>)> {
    let Source { tree, stamp, .. } = &built.build.source;
    let compiled = below(built, &built.cmake.source, compiled);
    let vendored = |name: &str, place: &Path| {
        let origin = format!("{} of {}", files::slashed(place), stamp.source_repo);
        Origin::new(name, stamp.tag.as_str(), &origin)
    };
    let project = &built.asset.promise.project;
    let mut source = Origin::new(&project.name, stamp.tag.as_str(), &stamp.source_repo);
    source.component.licence.clone_from(&project.licence);
    // By the folder, or the single file, that each stands for.
    let mut others: BTreeMap<PathBuf, Origin> = BTreeMap::new();
    for file in built.build.source.files.iter().filter(|file| is_licence_file(file)) {
        let folder = covered_folder(file);
        let origin = match project_named_in(file) {
            _ if !compiled.iter().any(|compiled| compiled.starts_with(folder)) => &mut source,
            Some(name) => others.entry(file.clone()).or_insert_with(|| vendored(&name, folder)),
            None if folder.as_os_str().is_empty() => &mut source,
            None => (others.entry(folder.to_owned()))
                .or_insert_with(|| vendored(&files::name(folder), folder)),
        };
        let path = match file.to_str() {
            Some("LICENSE") => "LICENSE".to_owned(),
            _ => format!("{LICENCES}/{}", files::slashed(file)),
        };
        add_text(origin, path, fs::read(tree.join(file))?);
    }
    others.values_mut().for_each(identify);

    let mut notices: BTreeMap<&Path, BTreeSet<String>> = BTreeMap::new();
    for file in compiled.iter().filter(|file| tree.join(file).is_file()) {
        let owner = file.ancestors().find(|place| others.contains_key(*place)).unwrap_or(file);
        let found = licence_texts::notices(&Mapped::open(&tree.join(file))?);
        notices.entry(owner).or_default().extend(found);
    }
    for (place, notices) in notices.into_iter().filter(|(_, notices)| !notices.is_empty()) {
        let path = format!("{LICENCES}/{}", files::slashed(place));
        if let Some(origin) = others.get_mut(place) {
            add_notices(origin, format!("{path}/{NOTICES_FILE}"), &notices);
        } else {
            // A library in one file, such as json.hpp, has its licence in a comment alone.
            let mut origin = vendored(&files::name(place), place);
            add_notices(&mut origin, format!("{path}.txt"), &notices);
            identify(&mut origin);
            others.insert(place.to_owned(), origin);
        }
    }
    Ok((source, others.into_values().collect()))
}

/// `darts_clone` for `LICENSE.darts_clone.txt`.
fn project_named_in(file: &Path) -> Option<String> {
    match files::name(file).split('.').collect::<Vec<_>>()[..] {
        [_, name, _] if !name.starts_with(|first: char| first.is_ascii_digit()) => {
            Some(name.to_owned())
        }
        _ => None,
    }
}

fn of_headers(built: &Built<'_>, headers: &Headers) -> Result<Origin> {
    let Headers { download, root, .. } = headers;
    let mut origin = Origin::new(&download.name, &download.version, &download.url);
    for file in files::matching(root, "**")?.iter().filter(|file| is_licence_file(file)) {
        let path = format!("{LICENCES}/{}/{}", download.name, files::slashed(file));
        add_text(&mut origin, path, fs::read(root.join(file))?);
    }
    identify(&mut origin);
    origin.add_supplied_texts(built)?;
    Ok(origin)
}

/// Templates and inline functions, such as CUB's, come from an SDK even if none of its files ships.
fn of_sdk(built: &Built<'_>, sdk: &Sdk, compiled: &BTreeSet<String>) -> Result<Option<Origin>> {
    let mut notices = BTreeSet::new();
    // A distribution's SDK is all of /usr, where the system's own headers are too.
    for tree in sdk.trees.iter().filter(|tree| *tree != Path::new("/usr")) {
        let headers = below(built, tree, compiled).into_iter().map(|file| tree.join(file));
        for header in headers.filter(|path| path.is_file() && !is_library(path)) {
            notices.extend(licence_texts::notices(&Mapped::open(&header)?));
        }
    }
    let name = format!("{}-headers", sdk.backend);
    let mut origin = Origin::new(&name, &sdk.version, &sdk.origin);
    add_notices(&mut origin, format!("{LICENCES}/{name}/{NOTICES_FILE}"), &notices);
    Ok((!notices.is_empty()).then_some(origin))
}

fn is_library(path: &Path) -> bool {
    files::name(path).split('.').skip(1).any(|part| ["a", "dll", "lib", "so"].contains(&part))
}

/// The `compiled` files that are in `root`, relative to `root`.
fn below(built: &Built<'_>, root: &Path, compiled: &BTreeSet<String>) -> BTreeSet<PathBuf> {
    compiled.iter().filter_map(|file| built.cmake.relative_to(root, file)).collect()
}

fn add_notices(origin: &mut Origin, path: String, notices: &BTreeSet<String>) {
    let text: String = notices.iter().map(|notice| format!("{notice}\n\n")).collect();
    add_text(origin, path, text.into_bytes());
}

fn add_text(origin: &mut Origin, path: String, text: Vec<u8>) {
    origin.texts.extend((!text.is_empty()).then_some((path, text)));
}

fn identify(origin: &mut Origin) {
    origin.component.licence = licence_texts::identify(origin.texts.values().map(Vec::as_slice));
}
