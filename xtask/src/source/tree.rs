//! Where a source tree is within a folder, and which of its files count.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::limits::{self, Limits};
use crate::formats::source_archive;
use crate::host::{digest, files, unpack};
use crate::usage_error;

pub const GGML_FOLDER: &str = "ggml";

const DEEPEST_TREE: usize = 8;
/// The README's pictures and videos, the default folder of our own results, and our archive's label.
const LEFT_OUT_AT_TOP: [&str; 3] = ["assets", "dist", source_archive::FILE_NAME];
const MODEL_EXTENSIONS: [&str; 3] = ["ckpt", "gguf", "safetensors"];
/// CMake and Cargo leave these in their output folders.
pub const OUTPUT_MARKS: [&str; 2] = ["CMakeCache.txt", "CACHEDIR.TAG"];

/// Unpacks `archive` and moves its tree, which is at `folder` if that is known, to `tree`.
pub fn extract(archive: &Path, folder: Option<&Path>, tree: &Path) -> Result<()> {
    let unpacked = tree.with_file_name("unpacked");
    limits::check_archive(archive)
        .with_context(|| format!("cannot unpack {}", archive.display()))?;
    unpack::archive(archive, &unpacked)?;
    let start = match folder {
        Some(folder) => without_wrappers(&unpacked)?.join(folder),
        None => unpacked.clone(),
    };
    let root = find_root(&start).with_context(|| format!("cannot use {}", archive.display()))?;
    let root = unpacked.join(resolve(&unpacked, root.strip_prefix(&unpacked)?)?);
    if !root.join(source_archive::FILE_NAME).exists() {
        remove_outputs(&root)?;
    }
    // Nothing may read the tree before its links are known to stay inside it.
    list(&root)?;
    fs::rename(root, tree).with_context(|| format!("cannot create {}", tree.display()))?;
    files::remove(&unpacked)
}

/// An archive that someone made of a working folder may hold that folder's builds.
fn remove_outputs(folder: &Path) -> Result<()> {
    for entry in files::list(folder)?.iter().filter(|path| path.is_dir() && !path.is_symlink()) {
        if is_output(entry) { files::remove(entry)? } else { remove_outputs(entry)? }
    }
    Ok(())
}

/// The shallowest CMake project that has ggml in it, or else the project that `folder` is.
pub fn find_root(folder: &Path) -> Result<PathBuf> {
    let is_project = |folder: &Path| folder.join("CMakeLists.txt").is_file();
    let mut level = vec![folder.to_owned()];
    for _ in 0..=DEEPEST_TREE {
        let roots: Vec<&PathBuf> = (level.iter())
            .filter(|folder| is_project(folder) && folder.join(GGML_FOLDER).is_dir())
            .collect();
        match roots[..] {
            [] => level = subfolders(&level)?,
            [root] if files::list(&root.join(GGML_FOLDER))?.is_empty() => {
                return Err(usage_error!(
                    "its ggml folder is empty; in a checkout, run `git submodule update --init ggml`"
                ));
            }
            [root] => return Ok(root.clone()),
            [first, second, ..] => {
                let first = first.strip_prefix(folder)?.display();
                let second = second.strip_prefix(folder)?.display();
                return Err(usage_error!(
                    "both {first} and {second} are source trees; give just one"
                ));
            }
        }
    }
    Some(without_wrappers(folder)?)
        .filter(|root| is_project(root))
        .ok_or_else(|| usage_error!("it has no CMakeLists.txt"))
}

fn subfolders(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut entries =
        folders.iter().map(|folder| files::list(folder)).collect::<Result<Vec<_>>>()?.concat();
    entries.retain(|path| {
        path.is_dir() && !path.is_symlink() && !path.ends_with(".git") && !is_output(path)
    });
    Ok(entries)
}

/// Descends through folders that hold nothing but another folder.
fn without_wrappers(folder: &Path) -> Result<PathBuf> {
    match &files::list(folder)?[..] {
        [only] if only.is_dir() && !only.is_symlink() => without_wrappers(only),
        _ => Ok(folder.to_owned()),
    }
}

/// The files that a build can need, relative to `root` and in an order that all hosts agree on.
/// Fails for a tree that passes the limits, or has a link to a file outside it.
pub fn list(root: &Path) -> Result<Vec<PathBuf>> {
    list_without(root, &|_| false)
}

/// [`list`], less each file or folder that `is_skipped` by its relative path.
pub fn list_without(root: &Path, is_skipped: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let is_foreign =
        |path: &Path| path != Path::new("") && (is_skipped(path) || path.ends_with(".git"));
    let walk = WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| {
        entry.path().strip_prefix(root).is_ok_and(|path| !is_left_out(path) && !is_foreign(path))
    });
    let mut limits = Limits::default();
    let mut listed = Vec::new();
    for entry in walk {
        let entry = match entry {
            // A dangling or circular link has no content of its own.
            Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
            entry => entry?,
        };
        let path = entry.path().strip_prefix(root)?;
        let is_file = entry.file_type().is_file();
        limits.admit(path, if is_file { entry.metadata()?.len() } else { 0 })?;
        if is_file {
            let target = resolve(root, path)?;
            // A link to `.git/config`, say, dangles in a tree that we fetch.
            if target == path || !target.ancestors().any(is_foreign) {
                listed.push(path.to_owned());
            }
        }
    }
    listed.sort_by_cached_key(|path| files::slashed(path));
    Ok(listed)
}

/// Whether no build needs the file or folder at this relative path, going by its name.
pub fn is_left_out(path: &Path) -> bool {
    LEFT_OUT_AT_TOP.iter().any(|name| path.starts_with(name))
        || MODEL_EXTENSIONS.iter().any(|ending| path.extension() == Some(ending.as_ref()))
}

/// Whether a build wrote this folder, going by its files. A commit that has such a folder keeps it.
pub fn is_output(path: &Path) -> bool {
    OUTPUT_MARKS.iter().any(|mark| path.join(mark).exists())
}

/// Where `path` leads once links are followed. Both are relative to `root`, which it may not leave.
pub fn resolve(root: &Path, path: &Path) -> Result<PathBuf> {
    let target = fs::canonicalize(root.join(path))?;
    let inside = target.strip_prefix(fs::canonicalize(root)?).map_err(|_| {
        anyhow!("{} leads outside the source by a link; replace the link by a copy", path.display())
    })?;
    Ok(inside.to_owned())
}

/// Leaves only the listed files at `root`, and puts its content in the place of each link.
pub fn flatten(root: &Path) -> Result<()> {
    let flat = root.with_file_name("flat");
    files::create_folder(&flat)?;
    let (plain, linked): (Vec<PathBuf>, Vec<PathBuf>) = (list(root)?.into_iter())
        .partition(|file| resolve(root, file).is_ok_and(|target| target == *file));
    for file in linked {
        files::copy(&root.join(&file), &flat.join(&file))?;
    }
    for file in plain {
        files::move_file(&root.join(&file), &flat.join(&file))?;
    }
    files::remove(root)?;
    fs::rename(flat, root).with_context(|| format!("cannot create {}", root.display()))
}

/// Each file's hash, by its path with forward slashes.
pub type Hashes = BTreeMap<String, String>;

pub fn hashes(root: &Path, listed: &[PathBuf]) -> Result<Hashes> {
    let hash = |file: &PathBuf| Ok((files::slashed(file), digest::sha256_file(&root.join(file))?));
    listed.par_iter().map(hash).collect()
}

/// One hash of the names and contents of `listed`.
pub fn sha256(root: &Path, listed: &[PathBuf]) -> Result<String> {
    Ok(combine(&hashes(root, listed)?))
}

pub fn combine(hashes: &Hashes) -> String {
    let lines: String = hashes.iter().map(|(path, hash)| format!("{hash}  {path}\n")).collect();
    digest::sha256(lines.as_bytes())
}

/// A tree's hash leaves permissions out, so that all hosts agree on it. This text covers them.
pub fn executables(root: &Path, listed: &[PathBuf]) -> String {
    #[cfg(unix)]
    let is_executable = |file: Metadata| std::os::unix::fs::MetadataExt::mode(&file) & 0o100 != 0;
    #[cfg(windows)]
    let is_executable = |_: Metadata| false;
    let found = listed.iter().filter(|file| root.join(file).metadata().is_ok_and(is_executable));
    found.map(|file| files::slashed(file) + "\n").collect()
}
