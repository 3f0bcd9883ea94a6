//! Lays a built leg out as its bundle. Files are chosen by following dependencies, and vendors'
//! files are copied byte for byte.

mod closure;
mod compiled_in;
mod extras;
mod licence_texts;
mod origin;
mod provenance;
mod runtime;
mod top_folder;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::origin::Origin;
pub use self::provenance::write_record;
pub use self::top_folder::shorten_if_needed;
use crate::build::cmake::BuildTree;
use crate::build::pack::ChunkCache;
use crate::build::recipe;
use crate::build::source::Source;
use crate::build::toolchain::{Headers, Tools};
use crate::config::Config;
use crate::formats::{self, BundleRecord, BundledFile, Component, SourceSearch, UsedDownload};
use crate::host::{digest, files};
use crate::model::{Leg, Product};

/// A finished build, and what it was made from.
#[derive(Clone, Copy)]
pub struct Built<'a> {
    pub config: &'a Config,
    pub leg: &'a Leg,
    pub source: &'a Source,
    pub tools: &'a Tools,
    pub headers: &'a [Headers],
    pub cmake: &'a BuildTree,
    /// The hashes of the SDK's files, which every profile would otherwise compute again.
    pub vendor_hashes: &'a Mutex<BTreeMap<PathBuf, String>>,
    /// Present if the leg has profiles, which share most of their files with it.
    pub(super) chunks: Option<&'a ChunkCache>,
}

impl Built<'_> {
    pub fn downloads(&self) -> Vec<UsedDownload> {
        let of_headers = self.headers.iter().flat_map(|headers| &headers.archives);
        self.tools.downloads.iter().chain(of_headers).cloned().collect()
    }
}

/// What goes into the bundle.
#[derive(Default)]
struct StagedFiles {
    /// By path in the bundle.
    files: BTreeMap<String, Planned>,
    host_supplies: BTreeSet<String>,
    /// Vendor libraries that have no file in the bundle, because they are linked into ours.
    linked_in: Vec<PathBuf>,
}

struct Planned {
    from: PathBuf,
    /// The vendor library that it is, or those whose data it holds. Empty for what we compiled.
    vendor_libraries: BTreeSet<PathBuf>,
}

impl Planned {
    fn ours(from: PathBuf) -> Self {
        Self { from, vendor_libraries: BTreeSet::new() }
    }

    fn sha256(&self, vendor_hashes: &Mutex<BTreeMap<PathBuf, String>>) -> Result<String> {
        let hashes = || vendor_hashes.lock().unwrap_or_else(PoisonError::into_inner);
        let known = hashes().get(&self.from).cloned();
        let sha256 = known.map_or_else(|| digest::sha256_file(&self.from), Ok)?;
        if !self.vendor_libraries.is_empty() {
            hashes().insert(self.from.clone(), sha256.clone());
        }
        Ok(sha256)
    }

    fn vendors(from: PathBuf) -> Self {
        Self { vendor_libraries: BTreeSet::from([from.clone()]), from }
    }
}

/// Fills `folder` with everything but the bundle's record, which it returns.
pub fn stage(built: &Built<'_>, folder: &Path) -> Result<BundleRecord> {
    let leg = built.leg;
    let mut contents = StagedFiles::default();
    for target in &built.cmake.roots {
        let file =
            target.file().with_context(|| format!("the target {} has no file", target.name))?;
        let from = built.cmake.folder.join(file);
        closure::add(built, &mut contents, &files::name(&from), Planned::ours(from))?;
    }
    if let (Product::Library, Some(header)) = (leg.promise.product, &leg.promise.project.header) {
        let from = built.source.tree.join(header);
        contents.files.insert(header.to_owned(), Planned::ours(from));
    }
    extras::add(built, &mut contents)?;
    runtime::add_files_opened_by_name(built, &mut contents)?;
    runtime::note_static_runtime(built, &mut contents);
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
        provenance_file: Some(built.config.release.provenance_file.clone()),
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
    let mut own_files = Vec::new();
    let mut by_library: BTreeMap<&Path, Vec<BundledFile>> =
        contents.linked_in.iter().map(|library| (&**library, Vec::new())).collect();
    let vendor_hashes = built.vendor_hashes;
    let copies = contents.files.par_iter().map(|(path, planned)| {
        let copy = folder.join(path);
        files::copy(&planned.from, &copy)?;
        let (size, sha256) = (copy.metadata()?.len(), planned.sha256(vendor_hashes)?);
        Ok((BundledFile { path: path.clone(), size, sha256 }, planned))
    });
    for (file, planned) in copies.collect::<Result<Vec<_>>>()? {
        for library in &planned.vendor_libraries {
            by_library.entry(library).or_default().push(file.clone());
        }
        own_files.extend(planned.vendor_libraries.is_empty().then_some(file));
    }
    let (source, compiled_in) = compiled_in::origins(built)?;
    let ours = source.write(folder, own_files)?;
    let mut components = BTreeMap::from([(ours.name.clone(), ours)]);
    for (library, bundled) in by_library {
        let component = Origin::of_vendor_library(built, library)?.write(folder, Vec::new())?;
        components.entry(component.name.clone()).or_insert(component).files.extend(bundled);
    }
    for component in components.values_mut() {
        component.files.sort_by(|a, b| a.path.cmp(&b.path));
        component.files.dedup();
    }
    let compiled_in = compiled_in.into_iter().map(|origin| origin.write(folder, Vec::new()));
    components.into_values().map(Ok).chain(compiled_in).collect()
}
