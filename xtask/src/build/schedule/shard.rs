//! Divides the objects that a leg's compiler cache lacks among several jobs.
//!
//! The leg's first job finds those objects and lists them. Each shard then works the division out
//! for itself, from that one list.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use super::times;
use crate::build::Build;
use crate::build::cmake::BuildTree;
use crate::host::{console, files};
use crate::plan::shards::Workload;

/// In the folder through which shards hand on their objects: each missing object, with its seconds.
const MISSING_FILE: &str = "sd-missing.json";

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1.
    index: usize,
    count: usize,
}

/// Asks the cache what it lacks. If shards would compile that sooner than this job, lists the
/// objects in `folder` and returns how many shards to start.
pub fn fan_out(build: &Build<'_>, cmake: &BuildTree, folder: &Path) -> Result<Option<u32>> {
    let shards = &build.planned.shards;
    if shards.count == 1 || build.ccache.is_none() {
        return Ok(None);
    }
    let missing = times::longest_first(build, cmake.missing_from_cache()?);
    let workload = Workload::new(missing.iter().map(|&(_, seconds)| seconds), build.jobs);
    console::note(format!(
        "the compiler cache lacks {} of {} objects, or about {:.0} s of compiling",
        missing.len(),
        cmake.objects.len(),
        workload.total
    ));
    let count = shards.count_for(workload);
    if count == 1 {
        return Ok(None);
    }
    files::write_json(&folder.join(MISSING_FILE), &missing)?;
    Ok(Some(count))
}

impl Shard {
    /// This shard's part of the listed objects, or of `all` objects where no job has listed any.
    pub(in crate::build) fn share(self, folder: &Path, all: Vec<(String, f64)>) -> Vec<String> {
        let mut wanted: Vec<(String, f64)> =
            files::read_json(&folder.join(MISSING_FILE)).unwrap_or_else(|_| all.clone());
        wanted.retain(|(object, _)| all.iter().any(|(known, _)| known == object));
        // The longest objects come first, and each goes to the least loaded shard.
        let mut loads = vec![0.0_f64; self.count];
        let mut share = Vec::new();
        for (object, seconds) in wanted {
            let lightest = (0..self.count).min_by(|&a, &b| loads[a].total_cmp(&loads[b]));
            let lightest = lightest.unwrap_or(0);
            loads[lightest] += seconds;
            if lightest + 1 == self.index {
                share.push(object);
            }
        }
        share
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}of{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    /// `2of8` is for artifact names, which cannot hold a slash.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').or_else(|| text.split_once("of"));
        match numbers.map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count @ ..=256))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("write INDEX/COUNT, from 1/8 to 8/8 for example".to_owned()),
        }
    }
}
