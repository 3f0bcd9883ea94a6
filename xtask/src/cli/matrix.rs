//! `matrix`: the jobs of a workflow run.

use anyhow::Result;
use clap::ArgAction;
use serde_json::json;

use super::Context;
use super::leg_selection::LegSelection;
use crate::build::source;
use crate::host::table::Table;
use crate::host::{actions, console};
use crate::model::Repository;
use crate::release::{matrix, shard_counts};

/// Print the GitHub Actions matrix
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask matrix
  sd-xtask matrix --only 'linux-*-cuda*,macos-*'")]
pub struct Args {
    #[command(flatten)]
    selection: LegSelection,
    /// The run is to publish, so refuse anything less than the whole release
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "false", default_missing_value = "true")]
    publish: bool,
    /// Leave out these legs, which `source` found in the release already
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    published: Vec<String>,
    /// Give each leg the shards that this source needs, by the timings of the leg's last build
    #[arg(long, value_name = "NAME|DIR|ARCHIVE")]
    source: Option<String>,
    /// With --source, the repository whose Actions hold the compiler caches [default: the cache folder]
    #[arg(long, value_name = "OWNER/NAME", requires = "source")]
    repo: Option<Repository>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let mut legs = args.selection.resolve(&config, args.publish && !context.rehearse)?;
    for id in args.published.iter().filter(|id| !id.is_empty()) {
        let published = config.leg(id)?;
        legs.retain(|leg| leg.id != published.id);
    }
    let mut legs = Vec::from_iter(legs.into_iter().cloned());
    if let Some(spec) = &args.source {
        let workspace = context.workspace(&config)?;
        let source = source::obtain(&config, &workspace, Some(spec), None)?;
        shard_counts::adjust(&config, &workspace, &source, args.repo.as_ref(), &mut legs)?;
    }
    let jobs = matrix::jobs(&Vec::from_iter(&legs));
    for kind in matrix::OUTPUTS {
        actions::set_output(kind, &matrix::output(&jobs, kind))?;
    }
    let mut table = Table::new(&["job", "leg", "shard", "runner", "container"]);
    jobs.iter()
        .for_each(|job| table.row([job.job, &job.id, &job.shard, &job.runner, &job.container]));
    actions::add_summary(&table.markdown())?;
    console::result(json!({ "include": jobs }))
}
