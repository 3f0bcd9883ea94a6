//! `diff`: what changed between two releases.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::Context;
use super::publish::repository_or_configured;
use crate::formats::{self, Manifest};
use crate::github::GitHub;
use crate::host::{actions, console, files};
use crate::model::{Repository, Tag};
use crate::release::diff::Diff;
use crate::release::published::Published;
use crate::usage_error;

/// Compare two releases: assets, sizes, files, GPU targets, features, floors and toolchains
#[derive(clap::Args)]
#[command(after_help = "\
Each is a manifest file, an assembled folder, a tag or `latest`. Exits with 0 whether or not they differ.

Examples:
  sd-xtask diff master-982-0518b34-u9455ee1 dist
  sd-xtask diff old/sd-prebuilt-manifest.json dist --json")]
pub struct Args {
    /// The earlier release
    old: String,
    /// The later release
    new: String,
    /// Where tags are looked up [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let load = |release| manifest(context, args.repo.clone(), release);
    let diff = Diff::between(&load(&args.old)?, &load(&args.new)?);
    actions::add_summary(&diff.markdown())?;
    if args.json { console::result_json(&diff) } else { console::result(&diff) }
}

fn manifest(context: &Context, repository: Option<Repository>, release: &str) -> Result<Manifest> {
    let path = Path::new(release);
    if path.exists() {
        let file = if path.is_dir() { formats::manifest_in(path)? } else { path.to_owned() };
        return files::read_json(&file).map_err(|error| usage_error!("{error:#}"));
    }
    let (Ok(tag), false) = (release.parse::<Tag>(), release.ends_with(".json")) else {
        return Err(usage_error!(
            "{release} does not exist; name a manifest, an assembled folder or a tag"
        ));
    };
    let repository = repository_or_configured(context, repository)
        .with_context(|| format!("{tag} is no file or folder, so it is taken as a tag"))?;
    let github = GitHub::from_env()?;
    if release == "latest" {
        let latest = Manifest::of_latest_release(&github, &repository)?;
        return latest.with_context(|| format!("{repository} has no release with a manifest"));
    }
    let published = Published::find(&github, &repository, &tag)?.ok_or_else(|| {
        usage_error!("{tag} is no file, no folder and no release of {repository}")
    })?;
    published.manifest.with_context(|| format!("the release {tag} has no manifest"))
}
