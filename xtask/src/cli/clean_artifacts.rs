//! `clean-artifacts`: frees the storage that a run's artifacts take.

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use crate::github::GitHub;
use crate::host::console;
use crate::model::Repository;

/// Delete the artifacts of an Actions run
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

pub fn run(_context: &Context, Args { repo, run_id }: Args) -> Result<()> {
    let github = GitHub::with_token_from_env()?;
    // Listed whole first, since deleting would shift the later pages.
    let artifacts = github.artifacts(&repo, run_id)?;
    for artifact in &artifacts {
        github.delete_artifact(&repo, artifact)?;
        console::note(format!("deleted {}", artifact.name));
    }
    let freed = HumanBytes(artifacts.iter().map(|artifact| artifact.size).sum());
    console::result(format!("artifacts deleted from run {run_id}: {} ({freed})", artifacts.len()))
}
