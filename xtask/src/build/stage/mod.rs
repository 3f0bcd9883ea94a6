//! Lays a built leg out as its bundle. Files are chosen by following dependencies, and vendors'
//! files are copied byte for byte.

mod closure;
mod compiled_in;
mod extras;
mod licence_texts;
mod origin;
mod provenance;
mod runtime;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::origin::Origin;
pub use self::provenance::write_record;
use crate::build::cmake::BuildTree;
use crate::build::recipe;
use crate::build::source::Source;
use crate::build::toolchain::{Headers, Tools};
use crate::config::Config;
use crate::formats::{self, BundleRecord, BundledFile, Component, SourceSearch};
use crate::host::{digest, files};
use crate::model::{Leg, Product};

/// A finished build, and what it was made from.
pub struct Built<'a> {
    pub config: &'a Config,
    pub leg: &'a Leg,
    pub source: &'a Source,
    pub tools: &'a Tools,
    pub headers: &'a [Headers],
    pub cmake: &'a BuildTree<'a>,
}

/// What goes into the bundle.
#[derive(Default)]
struct StagedFiles {
    /// By path in the bundle.
    files: BTreeMap<String, Planned>,
    host_supplies: BTreeSet<String>,
}

struct Planned {
    from: PathBuf,
    /// The vendor library that it is, or whose data it is. `None` for what we compiled.
    vendor_library: Option<PathBuf>,
}

/// Fills `folder` with everything but the bundle's record, which it returns.
pub fn stage(built: &Built<'_>, folder: &Path) -> Result<BundleRecord> {
    let leg = built.leg;
    let mut contents = StagedFiles::default();
    for target in &built.cmake.roots {
        let file =
            target.file().with_context(|| format!("the target {} has no file", target.name))?;
        let from = built.cmake.folder.join(file);
        closure::add(
            built,
            &mut contents,
            &files::name(&from),
            Planned { from, vendor_library: None },
        )?;
    }
    if let (Product::Library, Some(header)) = (leg.promise.product, &leg.promise.project.header) {
        let from = built.source.tree.join(header);
        contents.files.insert(header.to_owned(), Planned { from, vendor_library: None });
    }
    extras::add(built, &mut contents)?;
    runtime::add_files_opened_by_name(built, &mut contents)?;
    files::recreate_folder(folder)?;
    Ok(BundleRecord {
        schema: formats::SCHEMA,
        leg: leg.id.clone(),
        label: leg.label.clone(),
        stamp: built.source.stamp.clone(),
        promise: leg.promise.clone(),
        toolchain: built.tools.description(),
        local_only: Vec::new(),
        components: copy_components(built, &contents, folder)?,
        host_supplies: contents.host_supplies.into_iter().collect(),
        source_texts: search_source(built)?,
        source_sha256: Some(built.source.sha256()?),
        recipe: Some(recipe::of(built.config, leg)?),
    })
}

/// The gate never sees the source, so the record says which features the source had.
fn search_source(built: &Built<'_>) -> Result<Vec<SourceSearch>> {
    let conditions = built.leg.promise.strings.iter().filter_map(|rule| rule.when.clone());
    conditions
        .map(|wanted| Ok(SourceSearch { found: built.source.has(&wanted)?, wanted }))
        .collect()
}

fn copy_components(
    built: &Built<'_>,
    contents: &StagedFiles,
    folder: &Path,
) -> Result<Vec<Component>> {
    let mut by_library: BTreeMap<Option<&Path>, Vec<BundledFile>> = BTreeMap::new();
    for (path, planned) in &contents.files {
        let copy = folder.join(path);
        files::copy(&planned.from, &copy)?;
        let (size, sha256) = (copy.metadata()?.len(), digest::sha256_file(&copy)?);
        let file = BundledFile { path: path.clone(), size, sha256 };
        by_library.entry(planned.vendor_library.as_deref()).or_default().push(file);
    }
    let (source, compiled_in) = compiled_in::origins(built)?;
    let ours = source.write(folder, by_library.remove(&None).unwrap_or_default())?;
    let mut components = BTreeMap::from([(ours.name.clone(), ours)]);
    for (library, bundled) in by_library {
        let Some(library) = library else { continue };
        let component = Origin::of_vendor_library(built, library)?.write(folder, Vec::new())?;
        components.entry(component.name.clone()).or_insert(component).files.extend(bundled);
    }
    components
        .values_mut()
        .for_each(|component| component.files.sort_by(|a, b| a.path.cmp(&b.path)));
    let compiled_in = compiled_in.into_iter().map(|origin| origin.write(folder, Vec::new()));
    components.into_values().map(Ok).chain(compiled_in).collect()
}
