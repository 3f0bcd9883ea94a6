//! The cache of prepared trees.
//!
//! An entry is named after everything that went into it, so it is written once, and then sealed.
//! Readers hold a shared lock on it, and only entries that nobody holds are evicted.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::tree::{self, Hashes};
use super::{Source, seal};
use crate::formats::source_archive::TreeFacts;
use crate::host::{Workspace, digest, files};

/// A tree is about 200 MB, and each edit of a user's folder makes a new one.
const TREES_KEPT: usize = 4;
const LEASE_EXTENSION: &str = "lease";

/// The entry for `inputs`. If there is none, `prepare` creates the tree at the path it is given.
pub fn find_or_prepare(
    workspace: &Workspace,
    inputs: &[&str],
    prepare: impl FnOnce(&Path) -> Result<TreeFacts>,
) -> Result<Source> {
    workspace.tag_folders()?;
    let store = workspace.cache.join("sources").join("trees");
    let key = digest::sha256([env!("CARGO_PKG_VERSION"), &inputs.join("\0")].concat().as_bytes());
    // Short, because Windows limits the length of paths.
    let entry = store.join(&key[..16]);
    let lease = lease(&entry).with_context(|| format!("cannot lock {}", entry.display()))?;
    let tree = entry.join("tree");
    let facts_file = entry.join("facts.json");
    let _lock = files::lock(&entry)?;
    let fill = || {
        seal::discard(&entry)?;
        evict_oldest(&store)?;
        files::create_folder(&entry)?;
        files::write_json(&facts_file, &prepare(&tree)?)?;
        tree::flatten(&tree)?;
        seal::write(&entry)
    };
    let hashes = match seal::verify(&entry) {
        Some(hashes) => hashes,
        // Nothing of a refused source stays behind. The refusal is the error to report.
        None => fill().inspect_err(|_| drop(seal::discard(&entry)))?,
    };
    let hashes: Hashes = (hashes.into_iter())
        .filter_map(|(path, hash)| Some((path.strip_prefix("tree/")?.to_owned(), hash)))
        .collect();
    let TreeFacts { stamp, ancestors, warnings, differences, settings } =
        files::read_json(&facts_file)?;
    Ok(Source {
        tree,
        stamp,
        settings: settings.unwrap_or_default(),
        warnings,
        differences,
        ancestors,
        base_release: None,
        sha256: tree::combine(&hashes),
        files: hashes.into_keys().map(PathBuf::from).collect(),
        _lease: lease,
    })
}

fn lease(entry: &Path) -> Result<File> {
    files::create_parent(entry)?;
    let file = open_lease(&entry.with_extension(LEASE_EXTENSION))?;
    file.lock_shared()?;
    file.set_modified(SystemTime::now())?;
    Ok(file)
}

/// Also removes what a killed run left half-prepared.
///
/// Lease files stay, since removing one would let two runs lock different files of one name.
fn evict_oldest(store: &Path) -> Result<()> {
    let mut leases = files::list(store)?;
    leases.retain(|path| path.extension().is_some_and(|extension| extension == LEASE_EXTENSION));
    leases.retain(|path| path.with_extension("").exists());
    leases
        .sort_by_cached_key(|path| Reverse(path.metadata().and_then(|file| file.modified()).ok()));
    for (index, path) in leases.iter().enumerate() {
        let lease = open_lease(path)?;
        let entry = path.with_extension("");
        if lease.try_lock().is_ok() && (index >= TREES_KEPT || !seal::exists(&entry)) {
            seal::discard(&entry)?;
        }
    }
    Ok(())
}

fn open_lease(path: &Path) -> Result<File> {
    Ok(File::options().read(true).write(true).create(true).truncate(false).open(path)?)
}
