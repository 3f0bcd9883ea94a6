//! What a program needs to compile and link against the library product.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex_lite::Regex;

use super::{Built, Contents, StagedFile};
use crate::build::cmake::{BuildTree, Target};
use crate::host::files;

/// The project's header with all that it includes, and on Windows the import library. Each header
/// is placed so that the first one's folder is the only include folder that a program needs.
pub(super) fn add_files_for_linking(
    built: &Built<'_>,
    library: &Target,
    contents: &mut Contents,
) -> Result<()> {
    let BuildTree { source, folder: build, .. } = built.cmake;
    let promise = &built.asset.promise;
    if let Some(file) = &library.import_library {
        let layout = (promise.backend.description().libraries.layout)(promise.os);
        let path = format!("{}{}", layout.programs, files::name(file));
        contents.files.insert(path, StagedFile::ours(build.join(file)));
    }
    let Some(first) = promise.project.header.as_ref().map(Path::new) else { return Ok(()) };
    let directive = Regex::new(r#"(?m)^\s*#\s*include\s*["<]([^">]+)"#)?;
    // Any other header belongs to the system or to an SDK.
    let is_ours =
        |path: &Path| path.is_file() && (path.starts_with(source) || path.starts_with(build));
    let mut pending = vec![(first.to_owned(), source.join(first))];
    while let Some((place, from)) = pending.pop() {
        let text = fs::read(&from).with_context(|| format!("cannot read {}", from.display()))?;
        if contents.files.insert(files::slashed(&place), StagedFile::ours(from.clone())).is_some() {
            continue;
        }
        for include in directive.captures_iter(&String::from_utf8_lossy(&text)) {
            let name = &include[1];
            let mut candidates = vec![[place.with_file_name(name), from.with_file_name(name)]];
            let searched = |folder: &PathBuf| [first.with_file_name(name), folder.join(name)];
            candidates.extend(library.include_folders.iter().map(searched));
            let mut candidates =
                candidates.into_iter().map(|paths| paths.map(|path| files::without_dots(&path)));
            let found = candidates.find(|[place, from]| place.is_relative() && is_ours(from));
            pending.extend(found.map(|[place, from]| (place, from)));
        }
    }
    Ok(())
}
