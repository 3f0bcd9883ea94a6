//! What a leg's last build measured, so that the next can share out its work.
//!
//! A wrong or missing record costs only time.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::{Workspace, console, files};

#[derive(Default, Deserialize, Serialize)]
pub struct Timings {
    /// How many compilers ran at once.
    pub jobs: usize,
    objects: BTreeMap<String, TimedObject>,
}

#[derive(Deserialize, Serialize)]
struct TimedObject {
    /// Of the object's last real compile.
    seconds: Option<f64>,
}

impl Timings {
    pub fn new(jobs: usize, seconds_by_object: BTreeMap<String, f64>) -> Self {
        let timed = |(object, seconds)| (object, TimedObject { seconds: Some(seconds) });
        Self { jobs, objects: seconds_by_object.into_iter().map(timed).collect() }
    }

    pub fn seconds_by_object(self) -> BTreeMap<String, f64> {
        self.objects
            .into_iter()
            .filter_map(|(object, timed)| Some((object, timed.seconds?)))
            .collect()
    }

    /// Beside the leg's compiler cache, so that the timings are saved with that cache too.
    pub fn path(workspace: &Workspace, leg_id: &str) -> PathBuf {
        workspace.cache.join("ccache").join(format!("{leg_id}.json"))
    }

    pub fn read(workspace: &Workspace, leg_id: &str) -> Self {
        let path = Self::path(workspace, leg_id);
        if !path.exists() {
            return Self::default();
        }
        files::read_json(&path).unwrap_or_else(|error| {
            console::note(format!("the last timings are ignored: {error:#}"));
            Self::default()
        })
    }
}
