//! The names of the files that describe a release, and are uploaded beside its assets.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::files;
use crate::model::Project;

pub const MANIFEST_FILE: &str = "sd-prebuilt-manifest.json";
pub const HASHES_FILE: &str = "sd-prebuilt-sha256.json";
pub const CHECKSUMS_FILE: &str = "SHA256SUMS";
pub const SBOM_FILE: &str = "sd-prebuilt-sbom.cdx.json";
pub const METADATA_FILES: &[&str] = &[MANIFEST_FILE, HASHES_FILE, CHECKSUMS_FILE, SBOM_FILE];

/// The name that one of [`METADATA_FILES`] has in a release of `project`.
pub fn metadata_name(project: &Project, file: &str) -> String {
    match &project.file_prefix {
        Some(prefix) => format!("{prefix}{}", ending(file)),
        None => file.to_owned(),
    }
}

/// With a prefix even SHA256SUMS gets a name of its own, since a maintainer may upload one too.
fn ending(file: &str) -> String {
    format!("-prebuilt-{}", file.trim_start_matches("sd-prebuilt-"))
}

/// Which of [`METADATA_FILES`] this is, in a release of any project.
pub fn metadata_kind(name: &str) -> Option<&'static str> {
    METADATA_FILES.iter().copied().find(|file| name == *file || name.ends_with(&ending(file)))
}

pub fn is_metadata_of(project: &Project, name: &str) -> bool {
    METADATA_FILES.iter().any(|file| metadata_name(project, file) == name)
}

/// The metadata files in an assembled folder, in the order of [`METADATA_FILES`].
pub fn metadata_in(folder: &Path) -> Result<Vec<String>> {
    let names = Vec::from_iter(files::list(folder)?.iter().map(|path| files::name(path)));
    let of_kind = |&kind| names.iter().filter(move |name| metadata_kind(name) == Some(kind));
    Ok(METADATA_FILES.iter().flat_map(of_kind).cloned().collect())
}

/// The path of an assembled folder's manifest, which may not exist.
pub fn manifest_in(folder: &Path) -> Result<PathBuf> {
    let mut names = metadata_in(folder)?.into_iter();
    let name = names.find(|name| metadata_kind(name) == Some(MANIFEST_FILE));
    Ok(folder.join(name.as_deref().unwrap_or(MANIFEST_FILE)))
}
