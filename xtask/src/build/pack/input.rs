//! What goes into an archive: the folder's files, under the names and in the order they will have.

use std::fs::{self, File, Metadata};
use std::io::{BufReader, Read};
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::host::{files, process};
use crate::usage_error;

pub const BUFFER_SIZE: usize = 256 << 10;

pub struct Input {
    pub location: PathBuf,
    /// In the archive, so with the top folder. An empty folder's ends in a slash.
    pub name: String,
    pub size: u64,
    pub kind: InputKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    File,
    Executable,
    /// Other folders need no member, since the names of their files imply them.
    EmptyFolder,
}

pub fn list(folder: &Path, out: &Path) -> Result<Vec<Input>> {
    if !folder.is_dir() {
        return Err(usage_error!("{} is not a folder; name the folder to pack", folder.display()));
    }
    check_out(folder, out)?;
    let top = top_name(folder)?;
    let mut inputs = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).min_depth(1) {
        let entry =
            entry.context("cannot pack a broken or looping link, or an unreadable folder")?;
        let below_top = entry.path().strip_prefix(folder)?;
        inputs.extend(Input::new(&top.join(below_top), entry.path().to_owned())?);
    }
    if inputs.is_empty() {
        return Err(usage_error!("{} is empty, so there is nothing to pack", folder.display()));
    }
    inputs.sort_by(|first, second| first.name.cmp(&second.name));
    Ok(inputs)
}

impl Input {
    fn new(name: &Path, location: PathBuf) -> Result<Option<Self>> {
        let metadata = fs::metadata(&location)?;
        let is_portable = name.to_str().is_some() && !files::slashed(name).contains('\\');
        if !is_portable {
            bail!("{location:?} would not unpack under the same name everywhere; rename it");
        }
        let name = files::slashed(name);
        let (name, size, kind) = match metadata.file_type() {
            kind if kind.is_file() && is_executable(&metadata) => {
                (name, metadata.len(), InputKind::Executable)
            }
            kind if kind.is_file() => (name, metadata.len(), InputKind::File),
            kind if !kind.is_dir() => {
                bail!("{} is a device, pipe or socket; remove it", location.display())
            }
            _ if files::list(&location)?.is_empty() => (name + "/", 0, InputKind::EmptyFolder),
            _ => return Ok(None),
        };
        Ok(Some(Self { location, name, size, kind }))
    }

    pub fn mode(&self) -> u32 {
        if self.kind == InputKind::File { 0o644 } else { 0o755 }
    }

    pub fn open(&self) -> Result<impl Read> {
        ensure!(!process::was_interrupted(), "interrupted");
        let file = File::open(&self.location)
            .with_context(|| format!("cannot read {}", self.location.display()))?;
        Ok(BufReader::with_capacity(BUFFER_SIZE, file).take(self.size))
    }

    pub fn file_below_top(&self) -> Option<&str> {
        let (_top, path) = self.name.split_once('/')?;
        (self.kind != InputKind::EmptyFolder).then_some(path)
    }
}

/// A second run would otherwise pack the first one's zip.
fn check_out(folder: &Path, out: &Path) -> Result<()> {
    if out.is_dir() {
        return Err(usage_error!("{} is a folder; name the zip file to write", out.display()));
    }
    let absolute = path::absolute(out)?;
    let existing_parent =
        absolute.ancestors().skip(1).find_map(|parent| parent.canonicalize().ok());
    let real_folder = folder.canonicalize()?;
    if existing_parent.is_some_and(|parent| parent.starts_with(real_folder)) {
        let out = out.display();
        return Err(usage_error!("{out} is inside {}; write it somewhere else", folder.display()));
    }
    Ok(())
}

fn top_name(folder: &Path) -> Result<PathBuf> {
    let named = match folder.components().next_back() {
        Some(Component::Normal(_)) => folder.to_owned(),
        _ => folder.canonicalize()?,
    };
    (named.file_name().map(PathBuf::from))
        .ok_or_else(|| usage_error!("{} has no name to give the top folder", folder.display()))
}

/// The owner's bit, which no usable umask clears.
#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_metadata: &Metadata) -> bool {
    false
}
