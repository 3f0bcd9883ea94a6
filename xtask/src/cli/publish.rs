//! `publish`: an assembled folder becomes a GitHub release.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use super::Context;
use crate::github::GitHub;
use crate::host::table::{Table, markdown_text};
use crate::host::{actions, console};
use crate::model::Repository;
use crate::release::publish::{Dist, Outcome, Publisher};
use crate::usage_error;

/// Upload an assembled folder to a draft, read it back, and make it public
#[derive(clap::Args)]
#[command(after_help = "\
Reads GITHUB_TOKEN or GH_TOKEN, and GITHUB_API_URL. It is always safe to run again.

Examples:
  sd-xtask publish dist --dry-run
  sd-xtask publish dist --repo OWNER/NAME
  sd-xtask publish other-dist --repo OWNER/NAME --skip-gate")]
pub struct Args {
    /// The folder that `assemble` wrote
    dist: PathBuf,
    /// Where to publish [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// The branch or commit to tag [default: the source's commit, if the repository has it]
    #[arg(long, value_name = "REF")]
    target: Option<String>,
    /// Check the folder and list what would be uploaded, without contacting GitHub
    #[arg(long)]
    dry_run: bool,
    /// Accept a folder that `assemble` did not pass, given a schema 1 manifest
    #[arg(long)]
    skip_gate: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let start = Instant::now();
    let repository = repository_or_configured(context, args.repo)?;
    // First, so that a missing token is reported before gigabytes are hashed.
    let is_dry = args.dry_run || context.rehearse;
    let github = if is_dry { None } else { Some(GitHub::with_token_from_env()?) };
    let dist =
        if args.skip_gate { Dist::load_ungated(&args.dist) } else { Dist::load(&args.dist) }?;
    let tag = dist.tag();
    let table = table(&dist);
    let Some(github) = github else {
        return console::result(format!("{table}\n\nwould publish {tag} to {repository}"));
    };
    ensure!(
        !dist.manifest.rehearsal,
        "{tag} was assembled as a rehearsal, so it cannot be published"
    );

    let publisher = Publisher { github: &github, repository: &repository, dist: &dist };
    let (release, outcome) = publisher.publish(args.target)?;
    let verdict = match outcome {
        Outcome::Published => format!("published in {:.1?}", start.elapsed()),
        Outcome::Updated => format!("updated in {:.1?}", start.elapsed()),
        Outcome::Unchanged => "already published, and identical".to_owned(),
    };
    let verdict = format!("{tag} {verdict}: {}", release.page_url);
    actions::set_output("url", &release.page_url)?;
    actions::add_summary(&format!("{}\n\n{}", markdown_text(&verdict), table.markdown()))?;
    console::result(format!("{table}\n\n{verdict}"))
}

pub(super) fn repository_or_configured(
    context: &Context,
    given: Option<Repository>,
) -> Result<Repository> {
    if let Some(repository) = given {
        return Ok(repository);
    }
    context.optional_config()?.and_then(|config| config.release.repo).ok_or_else(|| {
        usage_error!("pass --repo OWNER/NAME, or set `repo` under [release] in targets.toml")
    })
}

fn table(dist: &Dist) -> Table {
    let mut table = Table::new(&["asset", "size", "sha256"]);
    for file in &dist.files {
        table.row([&file.name, &HumanBytes(file.size).to_string(), &file.sha256]);
    }
    table
}
