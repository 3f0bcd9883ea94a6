//! How many jobs may share a leg's compiling.
//!
//! The plan sizes each leg for an empty compiler cache. The leg's own job later finds out how much
//! is really missing, and starts only as many of those shards as will help.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ReleasePlan;
use crate::formats::Timings;
use crate::host::Workspace;
use crate::model::Ci;

/// What sharding adds to a leg's wait, in seconds: further jobs start and install the SDK.
const COST_OF_SHARDING: f64 = 300.0;
/// A further shard must save this many seconds.
const SMALLEST_GAIN: f64 = 30.0;

#[derive(Clone, Deserialize, Serialize)]
pub struct Shards {
    /// The most that the leg may start. 1 means that one job does everything.
    pub count: u32,
    /// How many compilers the last build ran at once.
    pub compilers: usize,
    /// Of each object's last real compile.
    pub seconds_by_object: BTreeMap<String, f64>,
}

/// Compiling that is to be done, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// On one machine.
    pub total: f64,
    pub longest_object: f64,
}

impl ReleasePlan {
    /// Gives each leg its last timings, and splits `jobs` among the sharded legs that have some.
    pub fn share_out(&mut self, workspace: &Workspace, mut jobs: u32) {
        let mut measured = Vec::new();
        for leg in self.legs.iter_mut().filter(|leg| !self.published.contains(&leg.id)) {
            let timings = Timings::read(workspace, &leg.id);
            let shards = &mut leg.shards;
            shards.compilers = timings.jobs;
            shards.seconds_by_object = timings.seconds_by_object();
            match shards.count {
                1 => {}
                count if shards.seconds_by_object.is_empty() => jobs = jobs.saturating_sub(count),
                _ => measured.push(shards),
            }
        }
        let workloads = Vec::from_iter(measured.iter().map(|shards| shards.cold_workload()));
        for (shards, count) in measured.into_iter().zip(split(&workloads, jobs)) {
            shards.count = count;
        }
    }
}

impl Shards {
    pub fn unmeasured(count: u32) -> Self {
        Self { count, compilers: 1, seconds_by_object: BTreeMap::new() }
    }

    /// The seconds until the leg is compiled, if its cache is empty.
    pub fn cold_wait(&self) -> f64 {
        wait(self.cold_workload(), self.count)
    }

    /// How many shards are worth starting for `workload`. 1 means none.
    pub fn count_for(&self, workload: Workload) -> u32 {
        split(&[workload], self.count)[0]
    }

    fn cold_workload(&self) -> Workload {
        Workload::new(self.seconds_by_object.values().copied(), self.compilers)
    }
}

impl Workload {
    pub fn new(seconds: impl Iterator<Item = f64> + Clone, compilers: usize) -> Self {
        let longest_object = seconds.clone().fold(0.0, f64::max);
        let shared = seconds.sum::<f64>() / compilers.max(1) as f64;
        Self { total: shared.max(longest_object), longest_object }
    }
}

fn wait(Workload { total, longest_object }: Workload, shards: u32) -> f64 {
    match shards {
        1 => total,
        _ => (total / f64::from(shards)).max(longest_object) + COST_OF_SHARDING,
    }
}

/// A release waits for its slowest leg, so that leg gets more shards until no job is left or more
/// shards would not help. 1 means no shards.
fn split(workloads: &[Workload], mut jobs: u32) -> Vec<u32> {
    let mut counts = vec![1; workloads.len()];
    let wait = |leg: usize, shards: u32| wait(workloads[leg], shards);
    // Even a leg without shards takes a job.
    jobs = jobs.saturating_sub(workloads.len() as u32);
    loop {
        let by_wait = |&a: &usize, &b: &usize| wait(a, counts[a]).total_cmp(&wait(b, counts[b]));
        let Some(slowest) = (0..counts.len()).max_by(by_wait) else { return counts };
        let now = counts[slowest];
        let most = (now + jobs).min(Ci::MOST_SHARDS);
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
            |&all: &f64| Workload { total: all * 60.0, longest_object: all.min(4.0) * 60.0 };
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
