//! How much of a build came from the compiler cache.

use std::fmt;
use std::path::Path;

use anyhow::Result;

use crate::host::{console, files};

/// In the leg's folder. ccache logs each call there as "# <source>" and then its counters.
pub const LOG: &str = "ccache.log";

/// Below this share of hits, in percent, more is missing than the odd object that cannot be cached.
const ENOUGH_FROM_SHARDS: usize = 90;

/// For a job that finishes from shards. It compiles what they did not, and would pass in silence.
pub fn warn_of_lost_shards(rate: Option<HitRate>) {
    let found = match rate {
        Some(HitRate { hits, calls }) if hits * 100 >= calls * ENOUGH_FROM_SHARDS => return,
        Some(HitRate { hits, calls }) => format!("only {hits} of {calls} objects"),
        None => "no objects".to_owned(),
    };
    console::warning(format!(
        "{found} came from the shards, so this job compiled the rest; check that every shard \
         finished, with the same source, compilers and ccache as this job"
    ));
}

/// `None` if ccache was never called.
pub fn hit_rate(leg_folder: &Path) -> Result<Option<HitRate>> {
    let path = leg_folder.join(LOG);
    let log = if path.exists() { files::read_text(&path)? } else { String::new() };
    let is_hit = |line: &&str| matches!(*line, "direct_cache_hit" | "preprocessed_cache_hit");
    let calls = log.lines().filter(|line| line.starts_with('#')).count();
    Ok((calls > 0).then(|| HitRate { hits: log.lines().filter(is_hit).count(), calls }))
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct HitRate {
    pub hits: usize,
    pub calls: usize,
}

impl fmt::Display for HitRate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hits, calls } = self;
        write!(formatter, "compiler cache: {hits} of {calls} hits ({}%)", hits * 100 / calls)
    }
}
