//! `preflight`: what would fail a release, found before anything is compiled.

use anyhow::{Result, ensure};
use clap::{CommandFactory, ValueEnum};

use super::publish::repository_or_configured;
use super::{Cli, Context};
use crate::host::table::markdown_text;
use crate::host::{actions, console};
use crate::model::Repository;
use crate::release::check;
use crate::release::preflight::{self, Fault};
use crate::source;

/// Try the planned release's downloads, signers and token, and create its draft
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask preflight --plan source/sd-plan.json
  sd-xtask preflight windows-x64-cpu --try signers --plan source/sd-plan.json

Exits with 1 unless every fault touches only optional legs.")]
pub struct Args {
    /// Ids of legs [default: all that the release lacks]
    #[arg(value_name = "LEG", value_delimiter = ',')]
    legs: Vec<String>,
    /// Only these parts
    #[arg(long = "try", value_delimiter = ',', default_value = "downloads,signers,token")]
    parts: Vec<Part>,
    /// Where it will be published [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum Part {
    Downloads,
    Signers,
    Token,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let workspace = context.workspace(&config)?;
    let plan = context.required_plan(&config)?;
    let mut legs = args.legs.iter().map(|id| config.leg(id)).collect::<Result<Vec<_>>>()?;
    if legs.is_empty() {
        legs = plan.configured_legs(&config)?;
        legs.retain(|leg| !plan.published.contains(&leg.id));
    }

    let verdict = check::all_but_the_lock(&config, plan.tag(), Cli::command())?;
    verdict.warnings.iter().for_each(console::warning);
    let mut faults = Vec::from_iter(verdict.faults.into_iter().map(Fault::of_release));
    if args.parts.contains(&Part::Downloads) {
        let archive = context.plan.as_ref().and_then(|path| plan.archive_beside(path));
        let source = source::obtain(&config, &workspace, archive.as_deref(), None)?;
        faults.extend(preflight::downloads(&config, &workspace, &source, &legs)?);
    }
    if args.parts.contains(&Part::Signers) {
        faults.extend(preflight::signers(&config, &workspace, &legs));
    }
    if args.parts.contains(&Part::Token) && !context.rehearse && !plan.rehearsal {
        faults.extend(preflight::token(&plan, &repository_or_configured(context, args.repo)?));
    }

    let (stops, losses): (Vec<_>, Vec<_>) =
        faults.iter().partition(|fault| fault.stops_the_release());
    for loss in &losses {
        let warning = format!("the release will lack {}", describe(loss));
        actions::add_summary(&format!("**Warning:** {}\n", markdown_text(&warning)))?;
        console::warning(warning);
    }
    let stops = Vec::from_iter(stops.into_iter().map(describe));
    ensure!(stops.is_empty(), "{} cannot be released:\n- {}", plan.tag(), stops.join("\n- "));
    console::result(format!("nothing stops the release of {}", plan.tag()))
}

fn describe(Fault { legs, cause }: &Fault<'_>) -> String {
    let ids = Vec::from_iter(legs.iter().map(|leg| leg.id.as_str())).join(", ");
    if ids.is_empty() { cause.clone() } else { format!("{ids}: {cause}") }
}
