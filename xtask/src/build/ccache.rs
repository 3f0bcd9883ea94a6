//! How much of a build came from the compiler cache.

use std::fmt;
use std::path::Path;

use anyhow::Result;

use crate::host::files;

/// In the leg's folder. ccache logs each call there as "# <source>" and then its counters.
pub const LOG: &str = "ccache.log";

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
