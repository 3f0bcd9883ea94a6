//! Notices any change to a folder of the cache, by a hash of its content that is stored beside it.
//!
//! A project-wide `sed` or formatter reaches the cache too. A folder that a killed run left
//! unfinished has no seal, or one that no longer matches.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::tree::{self, Hashes};
use crate::host::{console, files};

/// The hashes of the folder's files, if the folder is as it was sealed.
pub fn verify(folder: &Path) -> Option<Hashes> {
    let sealed = fs::read_to_string(path_of(folder)).ok()?;
    match read(folder) {
        Ok((hashes, seal)) if seal == sealed => Some(hashes),
        _ => {
            console::note(format!("{} was changed, so it is made again", folder.display()));
            None
        }
    }
}

/// Seals the folder as it is now.
pub fn write(folder: &Path) -> Result<Hashes> {
    let (hashes, seal) = read(folder)?;
    files::write(&path_of(folder), seal)?;
    Ok(hashes)
}

pub fn exists(folder: &Path) -> bool {
    path_of(folder).exists()
}

/// Removes the folder and its seal.
pub fn discard(folder: &Path) -> Result<()> {
    files::remove(&path_of(folder))?;
    files::remove(folder)
}

fn read(folder: &Path) -> Result<(Hashes, String)> {
    let mut listed = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            ensure!(entry.file_type().is_file(), "{} is no plain file", entry.path().display());
            listed.push(entry.path().strip_prefix(folder)?.to_owned());
        }
    }
    let hashes = tree::hashes(folder, &listed)?;
    let seal = format!("{}\n{}", tree::combine(&hashes), tree::executables(folder, &listed));
    Ok((hashes, seal))
}

fn path_of(folder: &Path) -> PathBuf {
    folder.with_added_extension("seal")
}
