//! Where the tool keeps its own files.

use std::path::PathBuf;

/// Both paths are absolute, and both folders are safe to delete between runs.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Source copies, build trees and logs.
    pub work: PathBuf,
    /// Downloads, toolchains and the compiler cache. Checkouts may share it.
    pub cache: PathBuf,
}

impl Workspace {
    /// Holds a leg's copy of the source, its build tree and its log.
    pub(crate) fn folder_of(&self, leg_id: &str) -> PathBuf {
        self.work.join("legs").join(leg_id)
    }
}
