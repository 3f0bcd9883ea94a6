//! Lays a built leg out as its bundle. Files are chosen by following dependencies, and vendors'
//! files are copied byte for byte.

mod closure;
mod compiled_in;
mod extras;
mod known_licences;
mod library;
mod licence_texts;
mod origin;
mod provenance;
mod runtime;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::origin::Origin;
pub use self::provenance::write_record;
use crate::build::Build;
use crate::build::cmake::BuildTree;
use crate::formats::{self, BundleRecord, BundledFile, Component, SourceSearch, UsedDownload};
use crate::toolchain::Headers;

use crate::host::{digest, files};
use crate::model::{AssetSpec, Product};

/// A finished build, and the asset that is being made from it.
#[derive(Clone, Copy)]
pub(super) struct Built<'a> {
    pub build: &'a Build<'a>,
    pub asset: &'a AssetSpec,
    pub headers: &'a [Headers],
    pub cmake: &'a BuildTree,
}

impl Built<'_> {
    pub fn downloads(&self) -> Vec<UsedDownload> {
        let of_headers = self.headers.iter().flat_map(|headers| &headers.archives);
        self.build.tools.downloads.iter().chain(of_headers).cloned().collect()
    }

    /// Fails for a file of the build or of the SDK whose link or `..` leads out of both.
    fn require_inside(&self, path: &Path) -> Result<()> {
        let sdk_trees = self.build.tools.sdk.iter().flat_map(|sdk| &sdk.trees);
        let roots = Vec::from_iter(sdk_trees.chain([&self.cmake.folder]));
        // The compiler's own runtime libraries are in neither.
        if !roots.iter().any(|root| path.starts_with(root)) {
            return Ok(());
        }
        let real =
            dunce::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut real_roots = roots.iter().filter_map(|root| dunce::canonicalize(root).ok());
        ensure!(
            real_roots.any(|root| real.starts_with(root)),
            "{} leads to {}, outside the build and the SDK, so it may not be bundled",
            path.display(),
            real.display()
        );
        Ok(())
    }
}

pub struct Staged {
    pub record: BundleRecord,
    /// What the bundle goes without, in words for its users.
    pub left_out: Vec<String>,
}

/// What goes into the bundle.
#[derive(Default)]
struct Contents {
    /// By path in the bundle.
    files: BTreeMap<String, StagedFile>,
    host_supplies: BTreeSet<String>,
    /// Vendor libraries that have no file in the bundle, because they are linked into ours.
    linked_in: Vec<PathBuf>,
    left_out: Vec<String>,
}

struct StagedFile {
    from: PathBuf,
    /// The vendor library that the file is, or the libraries whose data the file holds. Empty for a
    /// file that we compiled.
    vendor_libraries: BTreeSet<PathBuf>,
}

impl StagedFile {
    fn ours(from: PathBuf) -> Self {
        Self { from, vendor_libraries: BTreeSet::new() }
    }

    fn vendors(from: PathBuf) -> Self {
        Self { vendor_libraries: BTreeSet::from([from.clone()]), from }
    }
}

/// Fills `folder` with everything but the bundle's record, which it returns.
pub(super) fn stage(built: &Built<'_>, folder: &Path) -> Result<Staged> {
    let &Built { build, asset, .. } = built;
    let promise = &asset.promise;
    let mut contents = Contents { left_out: built.cmake.left_out.clone(), ..Contents::default() };
    for target in &built.cmake.roots {
        let file = target
            .file
            .as_ref()
            .with_context(|| format!("the target {} has no file", target.name))?;
        let from = built.cmake.folder.join(file);
        closure::add(built, &mut contents, &files::name(&from), StagedFile::ours(from))?;
        if promise.product == Product::Library && !target.is_plugin {
            library::add_files_for_linking(built, target, &mut contents)?;
        }
    }
    extras::add(built, &mut contents)?;
    runtime::add_files_opened_by_name(built, &mut contents)?;
    runtime::note_static_runtime(built, &mut contents);
    files::recreate_folder(folder)?;
    let record = BundleRecord {
        schema: formats::SCHEMA,
        leg: asset.leg.clone(),
        label: asset.label.clone(),
        stamp: build.source.stamp.clone(),
        promise: promise.clone(),
        toolchain: build.tools.description(),
        local_only: build.local_only.clone(),
        components: copy_components(built, &contents, folder)?,
        provenance_file: Some(build.request.config.release.provenance_file.clone()),
        host_supplies: contents.host_supplies.into_iter().collect(),
        source_texts: search_source(built)?,
        source_sha256: Some(build.source.sha256.clone()),
        recipe: Some(build.planned.recipe_for(asset)),
    };
    Ok(Staged { record, left_out: contents.left_out })
}

/// The gate never sees the source, so the record says which features the source had.
fn search_source(built: &Built<'_>) -> Result<Vec<SourceSearch>> {
    let conditions = built.asset.promise.strings.iter().filter_map(|rule| rule.when.clone());
    conditions
        .map(|wanted| Ok(SourceSearch { found: built.build.source.has(&wanted)?, wanted }))
        .collect()
}

fn copy_components(
    built: &Built<'_>,
    contents: &Contents,
    folder: &Path,
) -> Result<Vec<Component>> {
    let mut own_files = Vec::new();
    let mut by_library: BTreeMap<&Path, Vec<BundledFile>> =
        contents.linked_in.iter().map(|library| (&**library, Vec::new())).collect();
    for staged in contents.files.values() {
        built.require_inside(&staged.from)?;
    }

    let copies = contents.files.par_iter().map(|(path, staged)| {
        let copy = folder.join(path);
        files::copy(&staged.from, &copy)?;
        let size = copy.metadata()?.len();
        let sha256 = digest::sha256_file(&copy)?;
        Ok((BundledFile { path: path.clone(), size, sha256 }, staged))
    });
    for (file, staged) in copies.collect::<Result<Vec<_>>>()? {
        for library in &staged.vendor_libraries {
            by_library.entry(library).or_default().push(file.clone());
        }
        own_files.extend(staged.vendor_libraries.is_empty().then_some(file));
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
