//! `matrix`: the jobs of a workflow run.

use anyhow::Result;
use clap::ArgAction;
use serde_json::json;

use super::Context;
use super::leg_selection::LegSelection;
use crate::config::Config;
use crate::host::table::Table;
use crate::host::{actions, console};
use crate::model::Repository;
use crate::plan::{PlannedSource, ReleasePlan};
use crate::release::matrix;
use crate::release::remaining::Remaining;
use crate::source;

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
    /// Plan for this source [default: a placeholder]
    #[arg(long, value_name = "NAME|DIR|ARCHIVE")]
    source: Option<String>,
    /// With --source, leave out the legs that this repository has published for that source
    #[arg(long, value_name = "OWNER/NAME", requires = "source")]
    repo: Option<Repository>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let plan = match context.stored_plan(&config)? {
        Some(plan) => plan,
        None => new_plan(context, &config, &args)?,
    };
    let jobs = matrix::jobs(&config, &plan)?;
    for kind in matrix::OUTPUTS {
        actions::set_output(kind, &matrix::output(&jobs, kind))?;
    }
    let mut table = Table::new(&["job", "leg", "shard", "runner", "container"]);
    for job in &jobs {
        table.row([job.job, &job.id, &job.shard, &job.runner, &job.container]);
    }
    actions::add_summary(&table.markdown())?;
    console::result(json!({ "include": jobs }))
}

fn new_plan(context: &Context, config: &Config, args: &Args) -> Result<ReleasePlan> {
    let workspace = context.workspace(config)?;
    let legs = args.selection.resolve(config, args.publish && !context.rehearse)?;
    let source = match &args.source {
        Some(spec) => PlannedSource::of(&source::obtain(config, &workspace, Some(spec), None)?),
        None => PlannedSource::placeholder(config, None)?,
    };
    let mut plan = ReleasePlan::new(config, source, &legs)?;
    if let (Some(repository), false) = (&args.repo, context.rehearse) {
        plan = Remaining::in_repository(config, repository, plan, true)?.plan;
    }
    for id in args.published.iter().filter(|id| !id.is_empty()) {
        plan.published.push(config.leg(id)?.id.clone());
    }
    plan.share_out(&workspace, config.release.concurrent_jobs);
    Ok(plan)
}
