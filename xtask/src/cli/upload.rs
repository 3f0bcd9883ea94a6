//! `upload`: one leg's assets go to the release's draft.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use super::publish::repository_or_configured;
use crate::github::GitHub;
use crate::host::console;
use crate::model::Repository;
use crate::release::upload;

/// Gate a built leg again and send it to the draft, so that `assemble` needs only its JSON files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sd-xtask upload linux-x64-cpu dist --plan source/sd-plan.json")]
pub struct Args {
    leg: String,
    /// The folder that holds the leg's assets and receipts
    dist: PathBuf,
    /// Where it will be published [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
}

pub fn run(context: &Context, Args { leg, dist, repo }: Args) -> Result<()> {
    let plan = context.required_plan(&context.config()?)?;
    let repository = repository_or_configured(context, repo)?;
    let is_dry = context.rehearse || plan.rehearsal;
    let github = if is_dry { None } else { Some(GitHub::with_token_from_env()?) };
    let destination = github.as_ref().map(|github| (github, &repository));
    let refusals = upload::leg(&plan, plan.leg(&leg)?, &dist, destination)?;
    ensure!(refusals.is_empty(), "not uploaded:\n- {}", refusals.join("\n- "));
    console::result(format!("{leg} has nothing left to upload to {} of {repository}", plan.tag()))
}
