//! `verify`: checks a release that is already public.

use anyhow::{Result, ensure};
use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;

use super::Context;
use super::publish::repository_or_configured;
use crate::github::GitHub;
use crate::host::console;
use crate::model::Repository;
use crate::release::verify::{self, ReleaseReport};

/// Download a published release, check its hashes, gate each bundle and replay Studio's picks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask verify
  sd-xtask verify --repo leejet/stable-diffusion.cpp --only '*rocm*'
  sd-xtask verify --repo OWNER/NAME --tag TAG --json

Runs nothing that it downloads. Exits with 1 if anything is wrong.")]
pub struct Args {
    /// Whose release to check [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// The release's tag [default: the latest release]
    #[arg(long)]
    tag: Option<String>,
    /// Download only the assets whose name matches, ignoring case
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    only: Option<GlobMatcher>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    passed: bool,
    #[serde(flatten)]
    report: &'a ReleaseReport,
}

pub fn run(context: &Context, Args { repo, tag, only, json }: Args) -> Result<()> {
    let repository = repository_or_configured(context, repo)?;
    let report = verify::release(&GitHub::from_env()?, &repository, tag.as_deref(), only.as_ref())?;
    if json {
        console::result_json(&Json { passed: report.passed(), report: &report })?;
    } else {
        console::result(&report)?;
    }
    ensure!(report.passed(), "{} of {repository} failed verification", report.tag);
    Ok(())
}

fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).case_insensitive(true).build()?.compile_matcher())
}
