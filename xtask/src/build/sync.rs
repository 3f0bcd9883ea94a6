//! Keeps the leg's own copy of the source and of its headers up to date.
//!
//! Every path in it stays the same from tag to tag, which Ninja and the compiler cache need.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::host::files;

/// Makes `copy` hold exactly the `wanted` paths, each with the content of the file given for it.
/// Only the files that differ are touched.
pub fn update(wanted: &BTreeMap<PathBuf, PathBuf>, copy: &Path) -> Result<()> {
    files::create_folder(copy)?;
    for stale in files::files_below(copy)?.iter().filter(|file| !wanted.contains_key(*file)) {
        files::remove(&copy.join(stale))?;
    }
    wanted.iter().try_for_each(|(file, original)| refresh(original, &copy.join(file)))
}

fn refresh(original: &Path, copy: &Path) -> Result<()> {
    if copy.is_file() && fs::read(copy)? == fs::read(original)? {
        return Ok(());
    }
    files::remove(copy)?;
    files::copy(original, copy)?;
    // Windows and macOS copy the old time too, and Ninja would take the file for unchanged.
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(
        &mut options,
        windows_sys::Win32::Storage::FileSystem::FILE_WRITE_ATTRIBUTES,
    );
    Ok(options.read(true).open(copy)?.set_modified(SystemTime::now())?)
}
