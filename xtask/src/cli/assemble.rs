//! `assemble`: a folder of built legs becomes a release that may be published.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use super::leg_selection::LegSelection;
use crate::formats::{AbsentLeg, NOTES_FILE};
use crate::host::table::{Table, markdown_text};
use crate::host::{actions, console, files};
use crate::model::{Repository, Tag};
use crate::release::assemble::{self, Assembled, Earlier, Request};
use crate::release::diff::Diff;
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
    /// Likewise, against the repository's latest release. If the tag itself is public already, its
    /// bundles are kept, and the folder needs only those that it lacks
    #[arg(long)]
    previous_release: bool,
    /// The release's tag, for a folder that holds no leg, or other tags' legs too [default: that of the legs]
    #[arg(long)]
    tag: Option<Tag>,
    #[command(flatten)]
    selection: LegSelection,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let plan = context.stored_plan(&config)?;
    let legs = match &plan {
        Some(plan) => plan.configured_legs(&config)?,
        None => args.selection.for_release(&config)?,
    };
    let tag = args.tag.or_else(|| plan.as_ref().map(|plan| plan.tag().clone()));
    let repository = args.repo.or_else(|| config.release.repo.clone());
    if args.previous_release && repository.is_none() {
        return Err(usage_error!("--previous-release needs --repo OWNER/NAME"));
    }
    let previous = args.previous.as_deref().map(files::read_json).transpose();
    let previous = previous.map_err(|error| usage_error!("{error:#}"))?;
    if tag.is_some() {
        files::create_folder(&args.dist)?;
    }
    let find_earlier = |tag: &Tag| match &repository {
        // A rehearsal is to check its own bundles, even if the tag is public.
        Some(repository) if args.previous_release => {
            Earlier::on_github(repository, (!context.rehearse).then_some(tag))
        }
        _ => Ok(Earlier { previous, published: None }),
    };
    let request = Request {
        config: &config,
        dist: &args.dist,
        plan,
        legs,
        repository: repository.as_ref(),
        tag: tag.as_ref(),
    };
    let Assembled { manifest, built, previous } = assemble::assemble(request, find_earlier)?;
    let absent = Vec::from_iter(manifest.absent.iter().map(AbsentLeg::title));
    actions::set_output("built", &built.to_string())?;
    actions::set_output("absent", &absent.join(", "))?;
    for absent in &manifest.absent {
        let warning = format!("the release lacks {}: {}", absent.title(), absent.reason);
        actions::add_summary(&format!("**Warning:** {}\n", markdown_text(&warning)))?;
        console::warning(warning);
    }
    manifest.regressions.iter().for_each(console::warning);
    if let Some(previous) = previous.filter(|previous| previous.tag != manifest.tag) {
        actions::add_summary(&Diff::between(&previous, &manifest).markdown())?;
    }
    actions::add_summary(&files::read_text(&args.dist.join(NOTES_FILE))?)?;
    let mut table = Table::new(&["asset", "size", "sha256"]);
    for asset in &manifest.assets {
        table.row([&asset.name, &HumanBytes(asset.size).to_string(), &asset.sha256]);
    }
    let verdict = if manifest.rehearsal { "passed the rehearsal" } else { "is ready to publish" };
    console::result(format!("{table}\n\n{} {verdict}", manifest.tag))
}
