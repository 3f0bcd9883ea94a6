//! `matrix`: the jobs of a workflow run.

use anyhow::Result;
use clap::ArgAction;
use serde_json::json;

use super::Context;
use crate::host::table::Table;
use crate::host::{actions, console};
use crate::release::matrix::{self, Job};
use crate::usage_error;

/// Print the GitHub Actions matrix
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask matrix
  sd-xtask matrix --only 'linux-*-cuda*,macos-*'")]
pub struct Args {
    /// Only the legs that match one of these globs
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Only the cheap legs, marked pull_request [default: true in a pull request's run]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pull_request: Option<bool>,
    /// The run is to publish, so refuse anything less than the whole release
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "false", default_missing_value = "true")]
    publish: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let globs = if args.only.is_empty() { "*".to_owned() } else { args.only.join(",") };
    let mut legs = matrix::select(&config, &globs)?;
    let in_pull_request =
        || std::env::var("GITHUB_EVENT_NAME").is_ok_and(|event| event == "pull_request");
    if args.pull_request.unwrap_or_else(in_pull_request) {
        legs.retain(|leg| leg.ci.pull_request);
        if legs.is_empty() {
            return Err(usage_error!("no selected leg has pull_request = true"));
        }
    }
    let left_out =
        config.release_legs().filter(|leg| !legs.iter().any(|selected| selected.id == leg.id));
    let left_out: Vec<&str> = left_out.map(|leg| leg.id.as_str()).collect();
    if args.publish && !left_out.is_empty() {
        return Err(usage_error!(
            "a partial selection cannot be published; this one lacks {}",
            left_out.join(", ")
        ));
    }
    let jobs = matrix::jobs(&legs);
    for kind in matrix::OUTPUTS {
        let rows: Vec<&Job> = jobs.iter().filter(|job| job.job == *kind).collect();
        // Actions fails on an empty matrix, so the workflow skips the job on an empty output.
        let matrix =
            if rows.is_empty() { String::new() } else { json!({ "include": rows }).to_string() };
        actions::set_output(kind, &matrix)?;
    }
    let mut table = Table::new(&["job", "leg", "shard", "runner", "container"]);
    jobs.iter()
        .for_each(|job| table.row([job.job, &job.id, &job.shard, &job.runner, &job.container]));
    actions::add_summary(&table.markdown())?;
    console::result(json!({ "include": jobs }))
}
