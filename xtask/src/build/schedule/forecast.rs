//! What each object of a leg will cost, from the last build's timings or else from its name.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::build::source::Source;
use crate::build::{fingerprint, recipe, reuse};
use crate::config::Config;
use crate::formats::Timings;
use crate::host::{Workspace, digest};
use crate::model::{Gfx, Leg};

/// A first guess at the seconds on one core, from real HIP and CUDA builds, by the first text
/// that an object's name contains.
const HOST_COSTS: &[(&str, f64)] = &[
    ("stable-diffusion.cpp.o", 110.0),
    ("vocab", 45.0),
    ("examples/", 25.0),
    ("/ops.cpp", 20.0),
    ("stable-diffusion.dir", 8.0),
    ("repack.cpp", 5.0),
    (".cpp", 2.0),
];
/// Likewise, for each GPU target.
const KERNEL_COSTS: &[(&str, f64)] = &[
    ("/mmv", 80.0),
    ("mmq-instance", 70.0),
    ("/argsort", 50.0),
    ("fattn-tile-instance", 45.0),
    ("fattn-mma", 40.0),
    ("-instance", 25.0),
    ("", 6.0),
];

pub struct Forecast {
    pub(super) last: Timings,
    /// As [`Timings::configuration`], for this build.
    pub(super) configuration: String,
    /// The files that changed since the last build, as positions in `last.files`.
    changed: BTreeSet<usize>,
    gpu_targets: usize,
}

/// The compiling that is left for a leg, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// On one machine like the last one.
    pub total: f64,
    pub longest_object: f64,
}

impl Forecast {
    pub fn new(config: &Config, workspace: &Workspace, leg: &Leg, source: &Source) -> Result<Self> {
        let last = Timings::read(workspace, &leg.id).unwrap_or_default();
        let listed = source.files()?;
        let facts = (
            recipe::of(config, leg)?,
            Gfx::join(&leg.promise.gfx, " "),
            reuse::cmake_file_hashes(source)?,
            fingerprint::headers_that_share_a_name(&listed),
        );
        let now = BTreeSet::from_iter(source.hashes()?);
        let is_changed = |&index: &usize| !now.contains(&last.files[index]);
        Ok(Self {
            configuration: digest::sha256(&serde_json::to_vec(&facts)?),
            changed: (0..last.files.len()).filter(is_changed).collect(),
            gpu_targets: leg.promise.gfx.len().max(1),
            last,
        })
    }

    /// `None` before the first build. Without the compiler cache, every object counts.
    pub fn workload(&self, has_cache: impl FnOnce() -> bool) -> Option<Workload> {
        let has_cache = (!self.last.objects.is_empty()).then(has_cache)?;
        let objects = self.last.objects.keys().filter(|it| !(has_cache && self.is_cached(it)));
        let seconds = Vec::from_iter(objects.map(|object| self.seconds(object)));
        let longest_object = seconds.iter().copied().fold(0.0, f64::max);
        let shared = seconds.iter().fold(0.0, |sum, it| sum + it) / self.last.jobs.max(1) as f64;
        Some(Workload { total: shared.max(longest_object), longest_object })
    }

    /// Puts the longest first, so that no core is left alone with it at the end.
    pub fn sort(&self, objects: &mut [String]) {
        objects.sort_by(|a, b| self.seconds(b).total_cmp(&self.seconds(a)).then(a.cmp(b)));
    }

    pub(super) fn is_cached(&self, object: &str) -> bool {
        let reads = self.last.objects.get(object).map(|it| &it.reads);
        self.configuration == self.last.configuration
            && reads.is_some_and(|reads| !reads.iter().any(|file| self.changed.contains(file)))
    }

    pub(super) fn seconds(&self, object: &str) -> f64 {
        let guess = |costs: &[(&str, f64)]| {
            costs.iter().find(|(text, _)| object.contains(text)).map_or(1.0, |it| it.1)
        };
        match self.last.objects.get(object).and_then(|it| it.seconds) {
            Some(measured) => measured,
            None if object.contains(".cu.") => guess(KERNEL_COSTS) * self.gpu_targets as f64,
            None => guess(HOST_COSTS),
        }
    }
}
