//! The jobs of a workflow run.

use std::collections::BTreeMap;

use anyhow::Result;
use globset::GlobBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::host::usage::suggest;
use crate::model::Leg;
use crate::usage_error;

/// The step outputs of `matrix`: one matrix per kind of job, or nothing where it has no rows.
pub const OUTPUTS: &[&str] = &["compile", "build", "probe", "tool"];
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
        Vec::from_iter(jobs.iter().filter(|it| it.job == kind && id.is_none_or(|id| it.id == id)))
    };
    if kind == "tool" {
        return as_matrix(&shared_systems(jobs));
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

/// The systems on which several jobs run. The workflow builds this tool once for each.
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

/// `+` is in no id or version, so no leg's key is a prefix of another's.
pub(super) fn cache_key(leg: &Leg) -> String {
    format!("ccache+{}+{}+", leg.id, leg.toolchain.version().unwrap_or("system"))
}

/// Actions fails on an empty matrix, so a workflow skips the job on an empty text.
fn as_matrix(rows: &[impl Serialize]) -> String {
    if rows.is_empty() { String::new() } else { json!({ "include": rows }).to_string() }
}

/// Sharded legs first get their compile jobs; every leg then gets one job that finishes it.
pub fn jobs(legs: &[&Leg]) -> Vec<Job> {
    let mut jobs = Vec::new();
    for leg in legs {
        let shards = leg.ci.shards;
        let build = Job {
            job: "build",
            id: leg.id.clone(),
            runner: leg.ci.runner.clone(),
            container: leg.ci.container.clone().unwrap_or_default(),
            timeout_minutes: leg.ci.timeout_minutes,
            required: leg.required,
            shard: String::new(),
            sharded: shards > 1,
            cache_key: cache_key(leg),
            free_disk: leg.promise.backend.compiles_per_gpu(),
            ..Job::default()
        };
        if build.sharded {
            let share = |index| format!("{index}of{shards}");
            jobs.extend((1..=shards).map(|index| Job {
                job: "compile",
                shard: share(index),
                ..build.clone()
            }));
        }
        jobs.push(Job {
            signs: leg.signer.is_some(),
            environment: leg
                .signer
                .as_ref()
                .and_then(|it| it.environment.clone())
                .unwrap_or_default(),
            ..build.clone()
        });
        jobs.extend(leg.ci.probe_runner.clone().map(|runner| Job {
            job: "probe",
            runner,
            container: String::new(),
            timeout_minutes: PROBE_TIMEOUT_MINUTES,
            ..build
        }));
    }
    jobs
}

/// The legs that match any of the globs, which may be separated by commas or spaces. A leg
/// outside the default release must be named in full.
pub fn select<'a>(config: &'a Config, globs: &str) -> Result<Vec<&'a Leg>> {
    let mut selected: Vec<&str> = Vec::new();
    for glob in globs.split([',', ' ', '\n']).filter(|glob| !glob.is_empty()) {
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
