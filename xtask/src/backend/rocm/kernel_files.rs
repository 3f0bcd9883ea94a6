//! Chooses the SDK's kernel files for the targets of a leg on which each library is called.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ggml_audit::backend::rocm::{is_called_on, layout};

use crate::backend::{DataFile, Sdk};
use crate::binary::kpack::KpackIndex;
use crate::binary::{Binary, KpackMarker, Mapped};
use crate::host::files;
use crate::model::tree::{file_name, library_stem};
use crate::model::{Gfx, Promise};

pub fn files_of(promise: &Promise, sdk: &Sdk, library: &Path) -> Result<Vec<DataFile>> {
    let mut promise = promise.clone();
    promise.gfx.retain(|gfx| is_called_on(&files::name(library), gfx));
    let folders = folders_of(sdk, library);
    let mut found = tensile_tree(&promise, library, &folders)?;
    found.extend(kpack_archives(&promise, library, &folders)?);
    Ok(found)
}

/// The library's folder, and the same place in the trees of the device wheels.
fn folders_of(sdk: &Sdk, library: &Path) -> Vec<PathBuf> {
    let own = library.parent().unwrap_or(library);
    let relative = sdk.trees.iter().find_map(|tree| own.strip_prefix(tree).ok());
    // The root repeats the other trees, and holds what other legs have installed too.
    let others = sdk.trees.iter().filter(|tree| **tree != sdk.root && !own.starts_with(tree));
    let others = others.filter_map(|tree| Some(tree.join(relative?)));
    [own.to_owned()].into_iter().chain(others).collect()
}

/// The Tensile tree of rocBLAS or hipBLASLt: the leg's targets, and files that name no target.
fn tensile_tree(promise: &Promise, library: &Path, folders: &[PathBuf]) -> Result<Vec<DataFile>> {
    let stem = library_stem(&files::name(library));
    if promise.gfx.is_empty() || !["rocblas", "hipblaslt"].contains(&stem.as_str()) {
        return Ok(Vec::new());
    }
    let mut trees = Vec::new();
    for parent in folders.iter().map(|folder| folder.join(&stem)) {
        // Debian puts the library's version between the two.
        let places = [parent.clone()].into_iter().chain(files::list(&parent)?);
        trees.extend(places.map(|place| place.join("library")).find(|tree| tree.is_dir()));
    }
    ensure!(
        !trees.is_empty(),
        "{}/library is missing, so {stem} has no kernels; install the SDK's device packages",
        library.with_file_name(&stem).display()
    );
    let mut wanted = Vec::new();
    for tree in trees {
        for file in files::files_below(&tree)? {
            let relative = files::slashed(&file);
            if Gfx::named_in(&relative).is_none_or(|gfx| promise.gfx.contains(&gfx)) {
                wanted.push(DataFile {
                    path: format!("{}{stem}/library/{relative}", layout(promise.os).runtime),
                    from: tree.join(file),
                    libraries: BTreeSet::from([files::name(library)]),
                });
            }
        }
    }
    Ok(wanted)
}

/// The archives that a split library's marker points to, one or more per target.
fn kpack_archives(promise: &Promise, library: &Path, folders: &[PathBuf]) -> Result<Vec<DataFile>> {
    let Some(marker) = Binary::read(library)?.and_then(|binary| binary.kpack) else {
        return Ok(Vec::new());
    };
    let mut archives = Vec::new();
    for gfx in &promise.gfx {
        let earlier = archives.len();
        for search_path in &marker.search_paths {
            let (folder, pattern) = search_path.rsplit_once('/').unwrap_or((".", search_path));
            // `..` is followed by name, because a device wheel need not have the library's folder.
            // The gate reports a search path that leaves the bundle.
            let follow = |start: &Path| files::without_dots(&start.join(folder));
            let destination = follow(Path::new(layout(promise.os).runtime));
            let listings = folders.iter().map(|start| files::list(&follow(start)));
            for from in listings.collect::<Result<Vec<_>>>()?.concat() {
                let name = files::name(&from);
                if is_archive_for(pattern, gfx, &name) {
                    let mut libraries = libraries_in(&from)?;
                    libraries.insert(files::name(library));
                    let path = files::slashed(&destination.join(name));
                    archives.push(DataFile { path, from, libraries });
                }
            }
        }
        ensure!(
            archives.len() > earlier,
            "{} keeps its {gfx} code in {}, which the SDK lacks; install rocm-sdk-device-{gfx}",
            files::name(library),
            marker.search_paths.join(" or ").replace(KpackMarker::TARGET, &gfx.to_string())
        );
    }
    Ok(archives)
}

/// Empty for a damaged archive, which the gate reports.
fn libraries_in(archive: &Path) -> Result<BTreeSet<String>> {
    let index = KpackIndex::parse(&Mapped::open(archive)?);
    let names = index.iter().flat_map(KpackIndex::kernel_names);
    Ok(names.map(|name| file_name(name).to_owned()).collect())
}

/// A target may also come with features, as in `gfx90a:xnack-`.
fn is_archive_for(pattern: &str, gfx: &Gfx, name: &str) -> bool {
    let Some((prefix, suffix)) = pattern.split_once(KpackMarker::TARGET) else {
        return pattern == name;
    };
    let target = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    target.and_then(|target| target.split(':').next()) == Some(&gfx.to_string())
}
