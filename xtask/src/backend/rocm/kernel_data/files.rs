//! Chooses the SDK's kernel files for a leg's targets.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::backend::description::DataFiles;
use crate::backend::rocm::libraries::layout;
use crate::binary::{Binary, KpackMarker};
use crate::host::files;
use crate::model::tree::library_stem;
use crate::model::{Gfx, Leg};

pub fn files_of(leg: &Leg, library: &Path) -> Result<DataFiles> {
    Ok([tensile_tree(leg, library)?, kpack_archives(leg, library)?].concat())
}

/// The Tensile tree of rocBLAS or hipBLASLt: the leg's targets, and files that name no target.
fn tensile_tree(leg: &Leg, library: &Path) -> Result<DataFiles> {
    let stem = library_stem(&files::name(library));
    let is_wanted = |gfx: &Gfx| {
        let is_unused = stem == "hipblaslt" && !gfx.uses_hipblaslt_by_default();
        leg.promise.gfx.contains(gfx) && !(is_unused && leg.leave_out_unused_hipblaslt)
    };
    let needs_data = |gfx: &Gfx| match stem.as_str() {
        "rocblas" => true,
        "hipblaslt" => gfx.has_hipblaslt_kernels() && is_wanted(gfx),
        _ => false,
    };
    if !leg.promise.gfx.iter().any(needs_data) {
        return Ok(Vec::new());
    }
    // Debian puts the library's version between the two.
    let parent = library.with_file_name(&stem);
    let mut trees = [parent.clone()]
        .into_iter()
        .chain(files::entries(&parent))
        .map(|folder| folder.join("library"));
    let tree = trees.find(|tree| tree.is_dir()).with_context(|| {
        format!(
            "{}/library is missing, so {stem} has no kernels; install the SDK's device packages",
            parent.display()
        )
    })?;
    let wanted = files::files_below(&tree)?.into_iter().filter_map(|file| {
        let relative = files::slashed(&file);
        let path = format!("{}{stem}/library/{relative}", layout(leg.promise.os).runtime);
        Gfx::named_in(&relative).is_none_or(|gfx| is_wanted(&gfx)).then(|| (path, tree.join(file)))
    });
    Ok(wanted.collect())
}

/// The archives that a split library's marker points to, one or more per target.
fn kpack_archives(leg: &Leg, library: &Path) -> Result<DataFiles> {
    let Some(marker) = Binary::read(library)?.and_then(|binary| binary.kpack) else {
        return Ok(Vec::new());
    };
    let mut archives = Vec::new();
    for gfx in &leg.promise.gfx {
        let earlier = archives.len();
        for search_path in &marker.search_paths {
            let (folder, pattern) = search_path.rsplit_once('/').unwrap_or((".", search_path));
            let destination =
                within_bundle(layout(leg.promise.os).runtime, folder).with_context(|| {
                    format!("{} looks for {search_path}, outside the bundle", library.display())
                })?;
            for from in files::entries(&library.with_file_name(folder)) {
                let name = files::name(&from);
                if is_archive_for(pattern, gfx, &name) {
                    archives.push((format!("{destination}{name}"), from));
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

/// A target may also come with features, as in `gfx90a:xnack-`.
fn is_archive_for(pattern: &str, gfx: &Gfx, name: &str) -> bool {
    let Some((prefix, suffix)) = pattern.split_once(KpackMarker::TARGET) else {
        return pattern == name;
    };
    let target = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    target.and_then(|target| target.split(':').next()) == Some(&gfx.to_string())
}

/// `relative` as seen from `folder`, unless that leaves the bundle.
fn within_bundle(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(format!("{name}/")),
        }
    }
    Some(parts.concat())
}
