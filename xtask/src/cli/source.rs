//! `source`: one stamped archive for all legs, and the release's plan beside it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use super::Context;
use super::leg_selection::LegSelection;
use super::source_choice::SourceChoice;
use crate::config::Config;
use crate::formats::{PLAN_FILE, Stamp};

use crate::host::table::{Table, markdown_text};
use crate::host::{actions, console, digest, files};
use crate::model::Repository;
use crate::plan::{PlannedSource, ReleasePlan};
use crate::release::remaining::Remaining;

const EXAMPLES: &str = "\
Examples:
  sd-xtask source
  sd-xtask source --ref pull/12/head
  sd-xtask source --source snapshot
  sd-xtask source --source ../stable-diffusion.cpp --tag trial-1
  sd-xtask source --repo OWNER/NAME --json";

/// Fetch, patch and stamp one source archive for all legs, and plan their release
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceChoice,
    #[command(flatten)]
    selection: LegSelection,
    /// Where the archive and sd-plan.json go
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,
    /// Refuse a base release younger than this [default: the source's `min_age_hours`]
    #[arg(long, value_name = "N")]
    min_age_hours: Option<u32>,
    /// Also find out what this repository has published under the tag. If it used another
    /// configuration, derive a new tag
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// Succeed with the step output `wanted=false` when there is nothing to release yet
    #[arg(long)]
    allow_skip: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Prepared<'a> {
    #[serde(flatten)]
    stamp: &'a Stamp,
    /// The file's name, which unlike its path means the same in the next job.
    archive: String,
    path: PathBuf,
    size: u64,
    sha256: String,
    exists: bool,
    wanted: bool,
    /// The legs that the release has already.
    published: &'a [String],
    warnings: &'a [String],
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = args.source.configure(context.config()?)?;
    if let Some(reason) = foreign_schedule(&config, &args) {
        return skip(&args, &reason);
    }
    let legs = args.selection.for_release(&config)?;
    let workspace = context.workspace(&config)?;
    let step = console::step("Preparing the source");
    let mut source = args.source.obtain(&config, &workspace)?;
    // The age protects users, and a rehearsal has none.
    match source.too_young(args.min_age_hours.or(context.rehearse.then_some(0)))? {
        Some(reason) if args.allow_skip => return skip(&args, &reason),
        Some(reason) => bail!(reason),
        None => {}
    }
    let warnings = source.check_for_release(&config)?;
    warnings.iter().for_each(console::warning);
    let plan = ReleasePlan::new(&config, PlannedSource::of(&source), &legs)?;
    let Remaining { mut plan, tag_exists, reason_to_skip } = match &args.repo {
        // A rehearsal is to build its own bundles, even if the tag is public.
        Some(repository) if !context.rehearse => {
            let may_rename = args.source.tag.is_none();
            Remaining::in_repository(&config, repository, plan, may_rename)?
        }
        _ => Remaining::all_of(plan),
    };
    source.stamp.tag = plan.tag().clone();
    let path = source.write_archive(config.project.file_prefix(), &args.out)?;
    plan.archive = Some(files::name(&path));
    plan.share_out(&workspace, config.release.concurrent_jobs);
    files::write_json(&args.out.join(PLAN_FILE), &plan)?;
    drop(step);
    let prepared = Prepared {
        stamp: &source.stamp,
        archive: files::name(&path),
        size: path.metadata()?.len(),
        sha256: digest::sha256_file(&path)?,
        path,
        exists: tag_exists,
        wanted: reason_to_skip.is_none(),
        published: &plan.published,
        warnings: &[&source.warnings[..], &warnings].concat(),
    };
    prepared.set_outputs(args.allow_skip)?;
    actions::add_summary(&prepared.table().markdown())?;
    reason_to_skip.map_or(Ok(()), |reason| say_skipped(&reason))?;
    if args.json { console::result_json(&prepared) } else { console::result(prepared.table()) }
}

/// A copy of a repository has its schedule too, and must not publish by accident.
fn foreign_schedule(config: &Config, args: &Args) -> Option<String> {
    let configured = config.release.repo.as_ref()?.to_string();
    let this = args.repo.as_ref()?;
    let is_foreign = !configured.eq_ignore_ascii_case(&this.to_string());
    (args.allow_skip && actions::is_event("schedule") && is_foreign).then(|| {
        format!("scheduled releases are for {configured}; to have them in {this}, set `repo` under [release]")
    })
}

fn skip(args: &Args, reason: &str) -> Result<()> {
    actions::set_output("wanted", "false")?;
    say_skipped(reason)?;
    if args.json { console::result_json(&json!({ "wanted": false })) } else { Ok(()) }
}

fn say_skipped(reason: &str) -> Result<()> {
    console::note(format!("nothing to release: {reason}"));
    actions::add_summary(&format!("\nNothing to release: {}", markdown_text(reason)))
}

impl Prepared<'_> {
    fn set_outputs(&self, may_skip: bool) -> Result<()> {
        actions::set_output("tag", self.stamp.tag.as_str())?;
        actions::set_output("archive", &self.archive)?;
        actions::set_output("exists", &self.exists.to_string())?;
        if may_skip {
            actions::set_output("wanted", &self.wanted.to_string())?;
            actions::set_output("published", &self.published.join(","))?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        let stamp = self.stamp;
        let mut table = Table::new(&["tag", stamp.tag.as_str()]);
        table.row(["source", &format!("{} at {}", stamp.source_repo, stamp.source_commit)]);
        stamp.patches.iter().for_each(|patch| table.row(["with", patch]));
        self.warnings.iter().for_each(|warning| table.row(["warning", warning]));
        table.row(["archive", &format!("{} ({})", self.path.display(), HumanBytes(self.size))]);
        table.row(["sha256", &self.sha256]);
        if self.exists {
            table.row([
                "released",
                if self.wanted { "without some of our assets" } else { "already" },
            ]);
        }
        table
    }
}
