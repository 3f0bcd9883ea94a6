//! `clean-artifacts`: frees the storage that a run's artifacts take.

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use crate::github::GitHub;
use crate::host::console;
use crate::model::{Repository, is_plain};

/// Delete the artifacts that the release workflow made in an Actions run
#[derive(clap::Args)]
#[command(after_help = "\
Needs a token with `actions: write` in GITHUB_TOKEN or GH_TOKEN.

Examples:
  sd-xtask clean-artifacts
  sd-xtask clean-artifacts --repo OWNER/NAME --run-id 123456")]
pub struct Args {
    /// The repository that the run belongs to
    #[arg(long, env = "GITHUB_REPOSITORY", value_name = "OWNER/NAME")]
    repo: Repository,
    /// The run whose artifacts are deleted
    #[arg(long, env = "GITHUB_RUN_ID", value_name = "ID")]
    run_id: u64,
}

pub fn run(context: &Context, Args { repo, run_id }: Args) -> Result<()> {
    let github = GitHub::with_token_from_env()?;
    // Listed whole first, since deleting would shift the later pages.
    let mut artifacts = github.artifacts(&repo, run_id)?;
    artifacts.retain(|artifact| is_ours(&artifact.name));
    let size = HumanBytes(artifacts.iter().map(|artifact| artifact.size).sum());
    let amount = format!("from run {run_id}: {} ({size})", artifacts.len());
    if context.rehearse {
        return console::result(format!("would delete artifacts {amount}"));
    }
    for artifact in &artifacts {
        github.delete_artifact(&repo, artifact)?;
        console::note(format!("deleted {}", artifact.name));
    }
    console::result(format!("artifacts deleted {amount}"))
}

/// A called workflow shares its run with the caller, whose jobs have artifacts of their own.
fn is_ours(name: &str) -> bool {
    let is_job = |job: &str| {
        let (index, count) = job.split_once("of").unwrap_or((job, job));
        job == "build" || (index.parse::<u32>().is_ok() && count.parse::<u32>().is_ok())
    };
    match name.split('+').collect::<Vec<_>>()[..] {
        ["source" | "tool", "sd-xtask"] => true,
        ["timings" | "result", leg]
        | ["objects", leg, "missing"]
        | ["asset", leg, "bundle" | "probe"] => is_plain(leg),
        ["objects" | "log" | "timings", leg, job] => is_plain(leg) && is_job(job),
        _ => false,
    }
}
