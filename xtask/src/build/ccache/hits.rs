//! How much of a build came from the compiler cache.

use std::collections::BTreeSet;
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
    let calls = calls(leg_folder)?;
    let hits = calls.iter().filter(|(_, is_hit)| *is_hit).count();
    Ok((!calls.is_empty()).then_some(HitRate { hits, calls: calls.len() }))
}

/// The names of the source files that were never really compiled.
pub fn files_that_hit(leg_folder: &Path) -> Result<BTreeSet<String>> {
    let calls = calls(leg_folder)?;
    let named = |hit: bool| calls.iter().filter(move |it| it.1 == hit).map(|it| it.0.clone());
    Ok(&BTreeSet::from_iter(named(true)) - &BTreeSet::from_iter(named(false)))
}

/// The name of each call's source file, and whether the cache had its object.
fn calls(leg_folder: &Path) -> Result<Vec<(String, bool)>> {
    let path = leg_folder.join(LOG);
    let log = if path.exists() { files::read_text(&path)? } else { String::new() };
    let mut calls: Vec<(String, bool)> = Vec::new();
    for line in log.lines() {
        match (line.strip_prefix('#'), calls.last_mut()) {
            (Some(source), _) => calls.push((files::name(Path::new(source.trim())), false)),
            (None, Some((_, is_hit))) => {
                *is_hit |= matches!(line, "direct_cache_hit" | "preprocessed_cache_hit");
            }
            (None, None) => {}
        }
    }
    Ok(calls)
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
