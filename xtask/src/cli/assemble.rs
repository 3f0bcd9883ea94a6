//! `assemble`: a folder of built legs becomes a release that may be published.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use crate::formats::{Manifest, NOTES_FILE};
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{actions, console, files};
use crate::model::Repository;
use crate::release::assemble;
use crate::usage_error;

/// Gate every bundle again, and write the manifest, checksums, SBOM and release notes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask assemble dist
  sd-xtask assemble dist --previous last/sd-prebuilt-manifest.json
  sd-xtask assemble dist --repo OWNER/NAME --previous-release")]
pub struct Args {
    /// The folder that holds each leg's asset and receipt
    dist: PathBuf,
    /// Where it will be published [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// Report what is lost against this earlier manifest
    #[arg(long, value_name = "FILE", conflicts_with = "previous_release")]
    previous: Option<PathBuf>,
    /// Likewise, against the repository's latest release
    #[arg(long)]
    previous_release: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let repository = args.repo.or_else(|| config.release.repo.clone());
    let previous = match (&args.previous, &repository) {
        (Some(path), _) => Some(files::read_json(path).map_err(|error| usage_error!("{error:#}"))?),
        _ if !args.previous_release => None,
        (None, Some(repository)) => latest_manifest(repository),
        (None, None) => return Err(usage_error!("--previous-release needs --repo OWNER/NAME")),
    };
    let manifest = assemble::assemble(&config, &args.dist, repository.as_ref(), previous.as_ref())?;
    for absent in &manifest.absent {
        console::warning(format!("the release lacks {}: {}", absent.leg, absent.reason));
    }
    manifest.regressions.iter().for_each(console::warning);
    actions::add_summary(&files::read_text(&args.dist.join(NOTES_FILE))?)?;
    let mut table = Table::new(&["asset", "size", "sha256"]);
    for asset in &manifest.assets {
        table.row([&asset.name, &HumanBytes(asset.size).to_string(), &asset.sha256]);
    }
    console::result(format!("{table}\n\n{} is ready to publish", manifest.tag))
}

/// The comparison is only for information, so a failure here is a warning.
fn latest_manifest(repository: &Repository) -> Option<Manifest> {
    let latest =
        GitHub::from_env().and_then(|github| Manifest::of_latest_release(&github, repository));
    match &latest {
        Ok(Some(_)) => {}
        Ok(None) => console::note(format!("{repository} has no earlier manifest to compare with")),
        Err(error) => console::warning(format!("not compared with the last release: {error:#}")),
    }
    latest.ok().flatten()
}
