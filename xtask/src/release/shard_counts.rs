//! Splits the jobs that may run at once among the legs, by the work that each has left.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::matrix::cache_key;
use crate::build::schedule::{Forecast, Workload};
use crate::build::source::Source;
use crate::config::Config;
use crate::formats::Timings;
use crate::github::GitHub;
use crate::host::{Workspace, console};
use crate::model::{Ci, Leg, Repository};

/// What sharding adds to a leg's wait, in seconds: a second job starts and installs the SDK.
const COST_OF_SHARDING: f64 = 300.0;
/// A further shard must save this many seconds.
const SMALLEST_GAIN: f64 = 30.0;

/// Replaces `shards` in each sharded leg that has timings. `repository` holds the compiler caches.
///
/// The legs are then put in the order in which they should get a runner: first the quick ones
/// without shards, and then the longest shards, so that only short ones queue.
pub fn adjust(
    config: &Config,
    workspace: &Workspace,
    source: &Source,
    repository: Option<&Repository>,
    legs: &mut [Leg],
) -> Result<()> {
    let (mut measured, mut workloads) = (Vec::new(), Vec::new());
    let mut jobs = config.release.concurrent_jobs;
    for leg in legs.iter_mut().filter(|leg| leg.ci.shards > 1) {
        let forecast = Forecast::new(config, workspace, leg, source)?;
        match forecast.workload(|| has_cache(workspace, repository, leg)) {
            Some(workload) => {
                console::note(format!("{} has about {:.0} s of compiling", leg.id, workload.total));
                workloads.push(workload);
                measured.push(leg);
            }
            None => jobs = jobs.saturating_sub(leg.ci.shards),
        }
    }
    let mut waits = BTreeMap::new();
    for ((leg, shards), workload) in
        measured.into_iter().zip(split(&workloads, jobs)).zip(workloads)
    {
        leg.ci.shards = shards;
        waits.insert(leg.id.clone(), wait(workload, shards) as u64);
    }
    legs.sort_by_key(|leg| (leg.ci.shards > 1, Reverse(waits.get(&leg.id).copied())));
    Ok(())
}

/// GitHub may have evicted a cache and kept its timings. In doubt, the leg is sharded.
fn has_cache(workspace: &Workspace, repository: Option<&Repository>, leg: &Leg) -> bool {
    let Some(repository) = repository else {
        return Timings::path(workspace, &leg.id).with_extension("").is_dir();
    };
    let listed = GitHub::from_env().and_then(|it| it.has_cache(repository, &cache_key(leg)));
    listed.inspect_err(|error| console::warning(format!("{error:#}"))).unwrap_or(false)
}

fn wait(Workload { total, longest_object }: Workload, shards: u32) -> f64 {
    match shards {
        1 => total,
        _ => (total / f64::from(shards)).max(longest_object) + COST_OF_SHARDING,
    }
}

/// A release waits for its slowest leg, so that one gets more shards until none are left or they
/// would not help. 1 means no shards.
fn split(workloads: &[Workload], mut jobs: u32) -> Vec<u32> {
    let mut counts = vec![1; workloads.len()];
    let wait = |leg: usize, shards: u32| wait(workloads[leg], shards);
    // Even a leg without shards takes a job.
    jobs = jobs.saturating_sub(workloads.len() as u32);
    loop {
        let by_wait = |&a: &usize, &b: &usize| wait(a, counts[a]).total_cmp(&wait(b, counts[b]));
        let Some(slowest) = (0..counts.len()).max_by(by_wait) else { return counts };
        let (now, most) = (counts[slowest], (counts[slowest] + jobs).min(Ci::MOST_SHARDS));
        let helps = |&shards: &u32| wait(slowest, shards) + SMALLEST_GAIN < wait(slowest, now);
        let Some(more) = (now + 1..=most).find(helps) else { return counts };
        jobs -= more - now;
        counts[slowest] = more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_minutes(minutes: &[f64], jobs: u32) -> Vec<u32> {
        let workload =
            |&it: &f64| Workload { total: it * 60.0, longest_object: it.min(4.0) * 60.0 };
        split(&Vec::from_iter(minutes.iter().map(workload)), jobs)
    }

    #[test]
    fn jobs_go_where_the_work_is() {
        assert_eq!(split_minutes(&[300.0, 150.0, 100.0, 50.0], 12), [6, 3, 2, 1]);
        assert_eq!(split_minutes(&[300.0, 2.0], 20), [19, 1]);
        assert_eq!(split_minutes(&[300.0, 300.0], 1), [1, 1]);
    }

    #[test]
    fn a_little_work_is_not_worth_a_shard() {
        assert_eq!(split_minutes(&[0.0, 3.0, 9.0], 20), [1, 1, 1]);
    }
}
