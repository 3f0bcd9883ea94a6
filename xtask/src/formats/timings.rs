//! What a leg's last build measured, so that the next can share out its work.
//!
//! A wrong or missing record costs only time.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::{Workspace, console, files};

#[derive(Default, Deserialize, Serialize)]
pub struct Timings {
    /// A hash of the settings and CMake files, any change to which may compile everything again.
    pub configuration: String,
    /// How many compilers ran at once.
    pub jobs: usize,
    /// The path and the hash of each file of the source that an object read.
    pub files: Vec<(String, String)>,
    pub objects: BTreeMap<String, TimedObject>,
}

#[derive(Deserialize, Serialize)]
pub struct TimedObject {
    /// Of its last real compile. `None` if it has only ever come from the cache.
    pub seconds: Option<f64>,
    /// Positions in `files`.
    pub reads: Vec<usize>,
}

impl Timings {
    /// Beside the leg's compiler cache, which it describes.
    pub fn path(workspace: &Workspace, leg_id: &str) -> PathBuf {
        workspace.cache.join("ccache").join(format!("{leg_id}.json"))
    }

    pub fn read(workspace: &Workspace, leg_id: &str) -> Option<Self> {
        let path = Some(Self::path(workspace, leg_id)).filter(|path| path.exists())?;
        let ignore = |error: &_| console::note(format!("the last timings are ignored: {error:#}"));
        files::read_json(&path).inspect_err(ignore).ok()
    }
}
