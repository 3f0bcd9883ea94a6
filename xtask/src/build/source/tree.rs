//! Where a source tree is within a folder, and which of its files count.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::formats::source_archive;
use crate::host::{digest, files, unpack};
use crate::usage_error;

pub const GGML_FOLDER: &str = "ggml";

const DEEPEST_TREE: usize = 8;
/// The README's pictures and videos, the default folder of our own results, and our description.
const LEFT_OUT_AT_TOP: [&str; 3] = ["assets", "dist", source_archive::FILE_NAME];
const MODEL_EXTENSIONS: [&str; 3] = ["ckpt", "gguf", "safetensors"];
/// CMake and Cargo leave these in their output folders.
const OUTPUT_MARKS: [&str; 2] = ["CMakeCache.txt", "CACHEDIR.TAG"];

/// Unpacks `archive` and moves its tree, which is at `folder` if that is known, to `tree`.
pub fn extract(archive: &Path, folder: Option<&Path>, tree: &Path) -> Result<()> {
    let unpacked = tree.with_file_name("unpacked");
    unpack::archive(archive, &unpacked)?;
    let start = match folder {
        Some(folder) => without_wrappers(&unpacked)?.join(folder),
        None => unpacked.clone(),
    };
    let root = find_root(&start).with_context(|| format!("cannot use {}", archive.display()))?;
    fs::rename(root, tree).with_context(|| format!("cannot create {}", tree.display()))?;
    files::remove(&unpacked)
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
                let (first, second) = (first.strip_prefix(folder)?, second.strip_prefix(folder)?);
                let (first, second) = (first.display(), second.display());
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
        folders.iter().map(|it| files::list(it)).collect::<Result<Vec<_>>>()?.concat();
    entries.retain(|path| path.is_dir() && !path.is_symlink() && !is_generated(path));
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
/// Nothing at or below a path in `skipped` is listed.
pub fn list(root: &Path, skipped: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let counts = |entry: &DirEntry| {
        entry.depth() == 0 || !(skipped.contains(entry.path()) || is_left_out(entry))
    };
    let mut listed = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(counts) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                listed.push(entry.path().strip_prefix(root)?.to_owned());
            }
            // A dangling or circular link has no content of its own.
            Err(error) if !error.path().is_some_and(Path::is_symlink) => return Err(error.into()),
            _ => {}
        }
    }
    listed.sort_by_cached_key(|path| files::slashed(path));
    Ok(listed)
}

fn is_left_out(entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_model = || MODEL_EXTENSIONS.iter().any(|it| path.extension() == Some(it.as_ref()));
    (entry.depth() == 1 && LEFT_OUT_AT_TOP.iter().any(|name| entry.file_name() == *name))
        || is_model()
        || is_generated(path)
}

fn is_generated(path: &Path) -> bool {
    path.ends_with(".git") || OUTPUT_MARKS.iter().any(|mark| path.join(mark).exists())
}

/// Each file's path, with forward slashes, and its hash.
pub type Hashes = Vec<(String, String)>;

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

/// Keeps a link in a fetched tree from bringing a file of this machine into an archive.
pub fn require_inside(root: &Path, file: &Path) -> Result<()> {
    let is_inside = fs::canonicalize(root.join(file))?.starts_with(fs::canonicalize(root)?);
    ensure!(is_inside, "{} links to a file outside the source; remove the link", file.display());
    Ok(())
}
