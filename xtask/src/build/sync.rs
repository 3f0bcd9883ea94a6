//! Keeps the leg's own copy of the source and of its headers up to date.
//!
//! Every path in it stays the same from tag to tag, which Ninja and the compiler cache need.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::host::files;

/// What these expand to changes with the source's date, which Ninja does not watch.
const DATE_MACROS: [&str; 2] = ["__DATE__", "__TIME__"];

/// Makes `copy` hold exactly the `wanted` paths, each with the content of the file given for it.
/// Only the files that differ are touched.
pub fn update(wanted: &BTreeMap<PathBuf, PathBuf>, copy: &Path) -> Result<()> {
    files::create_folder(copy)?;
    // A link that the last build made may lead anywhere, so it is removed and never followed.
    for entry in WalkDir::new(copy).min_depth(1).contents_first(true) {
        let entry = entry?;
        let is_kept = if entry.file_type().is_dir() {
            !files::list(entry.path())?.is_empty()
        } else {
            entry.file_type().is_file() && wanted.contains_key(entry.path().strip_prefix(copy)?)
        };
        if !is_kept {
            files::remove(entry.path())?;
        }
    }
    wanted.par_iter().try_for_each(|(file, original)| {
        let copy = copy.join(file);
        refresh(original, &copy).with_context(|| format!("cannot write {}", copy.display()))
    })
}

fn refresh(original: &Path, copy: &Path) -> Result<()> {
    let (content, permissions) = (fs::read(original)?, original.metadata()?.permissions());
    if copy.metadata().is_ok_and(|it| it.permissions() == permissions)
        && fs::read(copy)? == content
        && !DATE_MACROS.iter().any(|name| memmem::find(&content, name.as_bytes()).is_some())
    {
        return Ok(());
    }
    files::remove(copy)?;
    files::create_parent(copy)?;
    // A copy would keep the old time on Windows and macOS, and Ninja would take it for unchanged.
    fs::write(copy, content)?;
    Ok(fs::set_permissions(copy, permissions)?)
}
