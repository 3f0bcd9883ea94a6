//! Files and folders that exist only while a run works on them.
//!
//! Each is locked by its run. One that nobody holds was left by a run that was killed, and the next
//! run removes it.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::{TempDir, TempPath};

use super::files;

/// Not the plain `.part` of a download, which must stay so that the next run can resume it.
const FILE_ENDING: &str = ".sd-part";
/// Many users have a space in the path of their home folder, so bundles are tried with one.
const FOLDER_START: &str = "sd scratch ";
const FOLDER_LOCK: &str = ".sd-lock";

pub fn is_partial(name: &str) -> bool {
    name.ends_with(FILE_ENDING)
}

/// A new file beside `path`, to be renamed to it while the `File` is still open.
pub(super) fn file_for(path: &Path) -> Result<(File, TempPath)> {
    let folder = std::path::absolute(path)?.with_file_name("");
    remove_abandoned(&folder, |entry| is_partial(&files::name(entry)).then(|| entry.to_owned()));
    let partial = path.with_added_extension(format!("{}{FILE_ENDING}", std::process::id()));
    loop {
        let file = File::create(&partial)?;
        // Where files cannot be locked, none is ever taken for abandoned.
        let _ = file.lock();
        // Another run may have removed the file before this one locked it.
        if partial.exists() {
            return Ok((file, TempPath::try_from_path(partial)?));
        }
    }
}

/// A folder among the system's temporary files, for something as large as a bundle.
pub struct Scratch {
    // Windows cannot remove the folder before this is closed.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        remove_abandoned(&env::temp_dir(), |entry| {
            files::name(entry).starts_with(FOLDER_START).then(|| entry.join(FOLDER_LOCK))
        });
        let folder = tempfile::Builder::new().prefix(FOLDER_START).tempdir()?;
        // The file stays locked for as long as it is open.
        let lock = files::write_with(&folder.path().join(FOLDER_LOCK), Ok)?;
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// `lock_of` gives the lock file of each entry that is ours. Another user's may be out of reach,
/// which is no reason to fail.
fn remove_abandoned(folder: &Path, lock_of: impl Fn(&Path) -> Option<PathBuf>) {
    for entry in files::list(folder).unwrap_or_default() {
        let lock = lock_of(&entry).and_then(|path| File::options().write(true).open(path).ok());
        if lock.as_ref().is_some_and(|file| file.try_lock().is_ok()) {
            let _ = files::remove(&entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_partial_file_that_nobody_holds_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let [abandoned, foreign] =
            ["a.zip.1.sd-part", "film.1.part"].map(|name| folder.path().join(name));
        let (_file, held) = file_for(&folder.path().join("b.zip")).unwrap();
        [&abandoned, &foreign].iter().for_each(|path| std::fs::write(path, "half").unwrap());
        files::write(&folder.path().join("c.zip"), "whole").unwrap();
        assert_eq!([abandoned.exists(), foreign.exists(), held.exists()], [false, true, true]);
    }

    #[test]
    fn only_a_scratch_folder_that_nobody_holds_is_removed() {
        let held = Scratch::new().unwrap();
        let abandoned = tempfile::Builder::new().prefix(FOLDER_START).tempdir().unwrap();
        std::fs::write(abandoned.path().join(FOLDER_LOCK), "").unwrap();
        Scratch::new().unwrap();
        assert_eq!([abandoned.path().exists(), held.path().exists()], [false, true]);
    }
}
