//! Where the tool keeps its own files.

use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::files;

/// The Cache Directory Tagging Specification fixes this text.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// Both paths are absolute, and both folders are safe to delete between runs.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Source copies, build trees and logs.
    pub work: PathBuf,
    /// Downloads, toolchains and the compiler cache. Checkouts may share it.
    pub cache: PathBuf,
}

impl Workspace {
    pub(crate) fn new(work: &Path, cache: &Path) -> Result<Self> {
        Ok(Self { work: plain(work)?, cache: plain(cache)? })
    }

    /// Each folder, with the flag that moves it.
    pub(crate) fn folders(&self) -> [(&Path, &'static str); 2] {
        [(&self.work, "--work-dir"), (&self.cache, "--cache-dir")]
    }

    pub(crate) fn legs(&self) -> PathBuf {
        self.work.join("legs")
    }

    /// Holds a leg's copy of the source, its build tree and its log.
    pub(crate) fn folder_of(&self, leg_id: &str) -> PathBuf {
        self.legs().join(leg_id)
    }

    /// Tags new folders as caches, so that no later run takes them for part of a source around
    /// them. Backups skip a tagged folder too, so one that holds anything already is left alone.
    pub(crate) fn tag_folders(&self) -> Result<()> {
        for folder in [&self.cache, &self.legs()] {
            if files::list(folder)?.is_empty() {
                files::write(&folder.join("CACHEDIR.TAG"), CACHE_TAG)?;
            }
        }
        Ok(())
    }
}

/// The absolute path without `..` or a closing slash. CMake drops those by itself, and behind a
/// link it would then work in another folder than ours. Nor does it understand Windows' `\\?\`.
fn plain(path: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path::absolute(dunce::simplified(path))?.components() {
        if component != Component::ParentDir {
            plain.push(component);
            continue;
        }
        if plain.is_symlink() {
            plain = dunce::canonicalize(&plain)
                .with_context(|| format!("cannot follow {}", plain.display()))?;
        }
        plain.pop();
    }
    Ok(plain)
}
