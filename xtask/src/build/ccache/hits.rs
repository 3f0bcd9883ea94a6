//! How much of a build came from the compiler cache.

use std::path::Path;
use std::{fmt, fs};

use crate::host::{console, files};
use crate::plan::CCACHE_LOG;

/// Below this share of hits, in percent, more is missing than the odd object that cannot be cached.
const ENOUGH_FROM_SHARDS: usize = 90;

/// A job that finishes from shards compiles whatever the shards did not, and would pass in silence.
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

/// What ccache logged of one build.
pub struct Calls(Vec<Call>);

struct Call {
    /// Without its folder, which ccache may have rewritten.
    source_name: String,
    is_hit: bool,
}

impl Calls {
    pub fn read(leg_folder: &Path) -> Self {
        // Without ccache there is no log, and these are only statistics.
        let log = fs::read(leg_folder.join(CCACHE_LOG)).unwrap_or_default();
        let mut calls: Vec<Call> = Vec::new();
        for line in String::from_utf8_lossy(&log).lines() {
            if let Some(source) = line.strip_prefix('#') {
                let source_name = files::name(Path::new(source.trim()));
                calls.push(Call { source_name, is_hit: false });
            } else if let Some(call) = calls.last_mut() {
                call.is_hit |= matches!(line, "direct_cache_hit" | "preprocessed_cache_hit");
            }
        }
        Self(calls)
    }

    /// `None` if ccache was never called.
    pub fn hit_rate(&self) -> Option<HitRate> {
        let hits = self.0.iter().filter(|call| call.is_hit).count();
        (!self.0.is_empty()).then_some(HitRate { hits, calls: self.0.len() })
    }

    /// Whether every compile of a file of this name came from the cache.
    pub fn always_hit(&self, source: &Path) -> bool {
        let name = files::name(source);
        let mut calls = self.0.iter().filter(|call| call.source_name == name).peekable();
        calls.peek().is_some() && calls.all(|call| call.is_hit)
    }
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
