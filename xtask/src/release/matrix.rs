//! The jobs of a workflow run, as a view of the release's plan.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use globset::GlobBuilder;
use regex_lite::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::host::usage::suggest;
use crate::model::{Ci, Leg};
use crate::plan::ReleasePlan;
use crate::usage_error;

/// The step outputs of `matrix`: one matrix per kind of job, or nothing where it has no rows.
pub const OUTPUTS: &[&str] = &["compile", "build", "probe", "tool", "signers"];
/// The step output of `build-leg --fan-out`: the matrix of the shards that are to start.
pub const FAN_OUT_OUTPUT: &str = "compile";
/// The kinds of job that belong to one leg.
const OF_A_LEG: [&str; 3] = ["compile", "build", "probe"];

const PROBE_TIMEOUT_MINUTES: u32 = 30;

/// One row of a matrix.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Job {
    /// One of [`OUTPUTS`].
    pub job: &'static str,
    pub id: String,
    pub runner: String,
    /// Empty for none, which is how Actions spells it.
    pub container: String,
    pub timeout_minutes: u32,
    pub required: bool,
    /// As `build-leg --shard` takes it. Empty outside compile jobs.
    pub shard: String,
    pub sharded: bool,
    /// The prefix of the compiler cache's key. The workflow appends the run.
    pub cache_key: String,
    pub free_disk: bool,
    /// Whether the job needs the signer's secrets.
    pub signs: bool,
    /// The GitHub environment that holds them. Empty for none.
    pub environment: String,
}

/// A row of the output `build`. It carries all of one leg's jobs, for a workflow that runs just that leg.
#[derive(Serialize)]
struct LegRow<'a> {
    #[serde(flatten)]
    job: &'a Job,
    #[serde(flatten)]
    matrices: BTreeMap<&'a str, String>,
}

/// The value of the step output `kind`.
pub(crate) fn output(jobs: &[Job], kind: &str) -> String {
    let of = |kind: &str, id: Option<&str>| {
        Vec::from_iter(
            jobs.iter().filter(|row| row.job == kind && id.is_none_or(|id| row.id == id)),
        )
    };
    if kind == "tool" {
        return as_matrix(&shared_systems(jobs));
    }
    if kind == "signers" {
        return as_matrix(&signing_places(jobs));
    }
    if kind != "build" {
        return as_matrix(&of(kind, None));
    }
    let rows = of(kind, None).into_iter().map(|job| {
        let matrices = OF_A_LEG.iter().map(|&kind| (kind, as_matrix(&of(kind, Some(&job.id)))));
        LegRow { job, matrices: matrices.collect() }
    });
    as_matrix(&Vec::from_iter(rows))
}

/// A job for each runner and environment in which legs are signed. Its `id` lists those legs.
fn signing_places(jobs: &[Job]) -> Vec<Job> {
    let mut places: BTreeMap<_, Job> = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.signs) {
        places
            .entry((&job.runner, &job.environment))
            .and_modify(|place| place.id += &format!(",{}", job.id))
            .or_insert_with(|| job.clone());
    }
    places.into_values().collect()
}

/// The systems on which several jobs run, for a workflow that builds this tool once for each.
fn shared_systems(jobs: &[Job]) -> Vec<Value> {
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.job != "probe") {
        *counts.entry((&job.runner, &job.container)).or_default() += 1;
    }
    let shared = counts.into_iter().filter(|&(_, count)| count > 1);
    shared
        .map(|((runner, container), _)| json!({ "runner": runner, "container": container }))
        .collect()
}

/// Actions fails on an empty matrix, so a workflow skips the job on an empty text.
fn as_matrix(rows: &[impl Serialize]) -> String {
    if rows.is_empty() { String::new() } else { json!({ "include": rows }).to_string() }
}

/// The jobs of the legs that are not public yet, in the order in which they should get a runner:
/// first the legs without shards, and then the longest shards, so that only short jobs queue.
pub fn jobs(config: &Config, plan: &ReleasePlan) -> Result<Vec<Job>> {
    let mut legs = Vec::from_iter(plan.legs.iter().filter(|leg| !plan.published.contains(&leg.id)));
    legs.sort_by_key(|leg| (leg.shards.count > 1, Reverse(leg.shards.cold_wait() as u64)));
    let mut jobs = Vec::new();
    for planned in legs {
        jobs.extend(jobs_of(config.leg(&planned.id)?, &planned.ci, planned.shards.count));
    }
    Ok(jobs)
}

/// The leg's shards, the job that builds the leg, and its probe.
pub fn jobs_of(leg: &Leg, ci: &Ci, shards: u32) -> Vec<Job> {
    let build = Job {
        job: "build",
        id: leg.id.clone(),
        runner: ci.runner.clone(),
        container: ci.container.clone().unwrap_or_default(),
        timeout_minutes: ci.timeout_minutes,
        required: leg.required,
        sharded: shards > 1,
        // `+` is in no id or version, so no leg's key is a prefix of another's.
        cache_key: format!("ccache+{}+{}+", leg.id, leg.sdk_version().unwrap_or("system")),
        free_disk: leg.promise.backend.compiles_per_gpu(),
        ..Job::default()
    };
    let mut jobs = Vec::new();
    if build.sharded {
        let shard =
            |index| Job { job: "compile", shard: format!("{index}of{shards}"), ..build.clone() };
        jobs.extend((1..=shards).map(shard));
    }
    let environment = leg.signer.as_ref().and_then(|signer| signer.environment.clone());
    jobs.push(Job {
        signs: leg.signer.is_some(),
        environment: environment.unwrap_or_default(),
        ..build.clone()
    });
    jobs.extend(ci.probe_runner.clone().map(|runner| Job {
        job: "probe",
        runner,
        container: String::new(),
        timeout_minutes: PROBE_TIMEOUT_MINUTES,
        ..build
    }));
    jobs
}

/// The legs that match any of the globs, which may be separated by commas or spaces. A leg
/// outside the default release must be named in full.
pub fn select<'a>(config: &'a Config, globs: &str) -> Result<Vec<&'a Leg>> {
    let mut selected: Vec<&str> = Vec::new();
    // A comma between braces belongs to the glob, as in `*-{cpu,vulkan}`.
    let one_glob = Regex::new(r"(?:\{[^}]*\}|[^,\s])+").expect("the pattern is valid");
    for glob in one_glob.find_iter(globs).map(|found| found.as_str()) {
        let matcher = GlobBuilder::new(glob).case_insensitive(true).build();
        let matcher = matcher.map_err(|error| usage_error!("{error}"))?.compile_matcher();
        let matches = |leg: &&Leg| leg.id == glob || (leg.release && matcher.is_match(&leg.id));
        let earlier = selected.len();
        selected.extend(config.legs.iter().filter(matches).map(|leg| leg.id.as_str()));
        if selected.len() == earlier {
            let remedy = suggest(glob, config.legs.iter().map(|leg| &leg.id));
            return Err(usage_error!("`{glob}` selects no leg; {remedy}"));
        }
    }
    if selected.is_empty() {
        return Err(usage_error!("the selection is empty; give a glob such as '*' or 'linux-*'"));
    }
    Ok(config.legs.iter().filter(|leg| selected.contains(&leg.id.as_str())).collect())
}
