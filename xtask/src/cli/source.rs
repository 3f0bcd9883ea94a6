//! `source`: one stamped archive for all legs.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use super::Context;
use super::source_choice::SourceChoice;
use crate::build::source;
use crate::formats::Stamp;
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{actions, console, digest, files};
use crate::model::Repository;

const EXAMPLES: &str = "\
Examples:
  sd-xtask source
  sd-xtask source --ref pull/12/head
  sd-xtask source --source snapshot
  sd-xtask source --source ../stable-diffusion.cpp --tag trial-1
  sd-xtask source --repo OWNER/NAME --json";

/// Fetch, patch and stamp one source archive for all legs, and name the tag
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceChoice,
    /// Where the archive goes
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,
    /// Refuse a base release younger than this [default: the source's `min_age_hours`]
    #[arg(long, value_name = "N")]
    min_age_hours: Option<u32>,
    /// Also say whether this repository has published the tag already
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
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
    warnings: &'a [String],
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = args.source.configure(context.config()?)?;
    let workspace = context.workspace(&config)?;
    let step = console::step("Preparing the source");
    let source = args.source.obtain(&config, &workspace)?;
    source.require_age(args.min_age_hours)?;
    let warnings = source.check_for_release(&config)?;
    warnings.iter().for_each(console::warning);
    let exists = match &args.repo {
        Some(repo) => {
            GitHub::from_env()?.published_release(repo, source.stamp.tag.as_str())?.is_some()
        }
        None => false,
    };
    let path = source.write_archive(&args.out)?;
    drop(step);
    let prepared = Prepared {
        stamp: &source.stamp,
        archive: files::name(&path),
        size: path.metadata()?.len(),
        sha256: digest::sha256_file(&path)?,
        path,
        exists,
        warnings: &[&source.warnings[..], &warnings].concat(),
    };
    prepared.set_outputs()?;
    actions::add_summary(&prepared.table().markdown())?;
    if args.json {
        console::result_json(&prepared)
    } else {
        console::result(actions::inert(&prepared.table().to_string()))
    }
}

impl Prepared<'_> {
    fn set_outputs(&self) -> Result<()> {
        let values: [&str; source::OUTPUTS.len()] =
            [self.stamp.tag.as_str(), &self.archive, &self.exists.to_string()];
        (source::OUTPUTS.iter().zip(values))
            .try_for_each(|(name, value)| actions::set_output(name, value))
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
            table.row(["released", "already"]);
        }
        table
    }
}
