//! File operations that stay correct when a run is killed, or another runs beside it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::GlobBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{console, partial, process};

/// Held until dropped. The system releases it when the process dies.
///
/// On Unix, child processes hold it too. If the tool is killed, the next run then waits for the
/// compilers or the git that outlived it, instead of changing their files while they run. On
/// Windows they die with the tool.
pub struct Lock {
    file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file leaves the lock with the children. The orphans of a killed Ninja should
        // keep the lock, and a daemon such as git's credential cache should not.
        if !process::may_have_left_orphans() {
            let _ = self.file.unlock();
        }
    }
}

/// Waits for exclusive use of `path`, by way of `<path>.lock`.
pub fn lock(path: &Path) -> Result<Lock> {
    let lock_path = path.with_added_extension("lock");
    create_parent(&lock_path)?;
    let failure = || format!("cannot lock {}", lock_path.display());
    let file = File::create(&lock_path).with_context(failure)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            console::note(format!(
                "waiting for another run, or what is left of one, in {}",
                path.display()
            ));
            file.lock().with_context(failure)?;
        }
        Err(TryLockError::Error(error)) => return Err(error).with_context(failure),
    }
    #[cfg(unix)]
    {
        use std::os::fd::AsRawFd;
        // SAFETY: the descriptor is open, and this only clears its close-on-exec flag.
        if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) } != 0 {
            return Err(io::Error::last_os_error()).with_context(failure);
        }
    }
    Ok(Lock { file })
}

/// Replaces `path` in one step, so that no reader sees half a file and a failure leaves none.
pub fn write_with<T>(path: &Path, fill: impl FnOnce(File) -> Result<T>) -> Result<T> {
    create_parent(path)?;
    let write = || -> Result<T> {
        let (file, partial) = partial::file_for(path)?;
        let filled = fill(file.try_clone()?)?;
        // On Windows, tempfile's `persist` fails for a path of more than 260 characters.
        fs::rename(&partial, path)?;
        Ok(filled)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |mut file| Ok(file.write_all(contents.as_ref())?))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Reads UTF-8 text, less the byte-order mark that Windows editors add.
pub fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path);
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let failure = || format!("cannot understand {}", path.display());
    admit_json(path.metadata().map_or(0, |metadata| metadata.len())).with_context(failure)?;
    parse_json(&read_text(path)?).with_context(failure)
}

/// A value takes many times its text's size in memory, so both the text and the values are limited.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    const MOST_VALUES: usize = 1_000_000;
    admit_json(text.len() as u64)?;
    let values = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    ensure!(values <= MOST_VALUES, "it has more values than the limit of {MOST_VALUES}");
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

fn admit_json(size: u64) -> Result<()> {
    ensure!(size <= 64 << 20, "it is larger than the limit of 64 MiB");
    Ok(())
}

/// Copies the content behind any symlink, creating folders as needed.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    fs::copy(from, to)
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
    Ok(())
}

/// Moves a file so that `to` appears whole, even on another disk.
pub fn move_file(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    if fs::rename(from, to).is_ok() {
        return Ok(());
    }
    write_with(to, |mut file| Ok(io::copy(&mut File::open(from)?, &mut file)?))?;
    remove(from)
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if is_absence(&error) => Ok(()),
        Err(error) => Err(error),
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

pub fn recreate_folder(folder: &Path) -> Result<()> {
    remove(folder)?;
    create_folder(folder)
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_folder)
}

/// A folder's entries, sorted by name. A folder that does not exist has none.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = match listing {
        Err(error) if is_absence(&error) => Vec::new(),
        listing => listing.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    entries.sort();
    Ok(entries)
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// For searching one folder after another, so one that cannot be listed does not have it.
pub fn entry_ignoring_case(folder: &Path, wanted: &str) -> Option<PathBuf> {
    list(folder).ok()?.into_iter().find(|entry| name(entry).eq_ignore_ascii_case(wanted))
}

/// Every file below `folder`, relative to it and in order, following symlinks.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(folder)?.to_owned());
        }
    }
    Ok(files)
}

/// The files below `root` that match a glob, relative to it.
pub fn matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let matcher = GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher();
    // An SDK may be all of /usr, so the walk covers only what the pattern can reach.
    let parts: Vec<&str> = pattern.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
    let depth = if pattern.contains("**") { usize::MAX } else { parts.len() - fixed };
    let walk = walkdir::WalkDir::new(root.join(parts[..fixed].join("/"))).max_depth(depth);
    let mut matches = Vec::new();
    for entry in walk.sort_by_file_name() {
        let path = match entry {
            Err(error) if error.io_error().is_some_and(is_absence) => continue,
            entry => entry?.into_path(),
        };
        let relative = path.strip_prefix(root)?;
        if matcher.is_match(relative) && path.is_file() {
            matches.push(relative.to_owned());
        }
    }
    Ok(matches)
}

/// The first file that matches a glob in any of the folders, as a full path.
pub fn matching_any(
    folders: impl IntoIterator<Item = PathBuf>,
    pattern: &str,
) -> Result<Option<PathBuf>> {
    for folder in folders {
        if let Some(file) = matching(&folder, pattern)?.first() {
            return Ok(Some(folder.join(file)));
        }
    }
    Ok(None)
}

/// The last component of a path.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A path with forward slashes, as zips and CMake want it on every host.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// `path` with each `..` resolved by its text alone, as compilers do when they report a header.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            std::path::Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}
