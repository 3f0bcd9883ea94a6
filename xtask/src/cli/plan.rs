//! `plan`: what would run.

use anyhow::Result;
use serde_json::json;

use super::Context;

use crate::config::Config;
use crate::host::console;
use crate::model::{AssetSpec, Leg, Tag};
use crate::plan::{MachineFacts, PlannedLeg, PlannedSource, ReleasePlan, script};

/// Print what would run, for any leg on any machine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask plan linux-x64-rocm
  sd-xtask plan --tag master-982-0518b34-ud331c66 --json")]
pub struct Args {
    /// Ids of legs [default: all]
    #[arg(value_name = "LEG")]
    legs: Vec<String>,
    /// The tag to plan for [default: a placeholder]
    #[arg(long)]
    tag: Option<Tag>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let mut legs: Vec<&Leg> = args.legs.iter().map(|id| config.leg(id)).collect::<Result<_>>()?;
    let plan = match context.stored_plan(&config)? {
        Some(plan) => plan,
        None => {
            let source = PlannedSource::placeholder(&config, args.tag)?;
            ReleasePlan::new(&config, source, &Vec::from_iter(&config.legs))?
        }
    };
    if legs.is_empty() {
        legs = plan.configured_legs(&config)?;
    }
    if args.json {
        let legs: Result<Vec<_>> =
            legs.iter().map(|leg| to_json(&config, leg, plan.leg(&leg.id)?)).collect();
        return console::result_json(&json!({ "tag": plan.tag(), "legs": legs? }));
    }
    let scripts = legs.iter().map(|leg| {
        let planned = plan.leg(&leg.id)?;
        let invocation =
            MachineFacts::placeholder(leg).complete(&planned.invocation, &config.presets, leg)?;
        Ok(script::render(leg, planned, &invocation, super::program()))
    });
    console::result(scripts.collect::<Result<Vec<_>>>()?.join("\n\n"))
}

fn to_json(config: &Config, leg: &Leg, planned: &PlannedLeg) -> Result<serde_json::Value> {
    let machine = MachineFacts::placeholder(leg);
    let complete = machine.complete(&planned.invocation, &config.presets, leg)?;
    let mut invocation = machine.with_sdk(&planned.invocation, &config.presets, leg)?;
    invocation.cache.retain(|_, value| !value.contains(script::COMMIT));
    let profile = |asset: &AssetSpec| json!({ "asset": asset.name, "gfx": asset.promise.gfx });
    Ok(json!({
        "id": leg.id,
        "os": leg.promise.os,
        "arch": leg.promise.arch,
        "backend": leg.promise.backend,
        "required": leg.required,
        "runner": leg.ci.runner,
        "container": leg.ci.container,
        "asset": planned.whole_bundle().name,
        "gfx": leg.promise.gfx,
        "profiles": Vec::from_iter(planned.profiles().iter().map(profile)),
        "floor": leg.promise.floor,
        "toolchain": leg.sdk_version(),
        "downloads": Vec::from_iter(leg.downloads.iter().map(|download| &download.url)),
        "cmake": {
            "preset": leg.preset,
            "cache": invocation.cache,
            "environment": invocation.environment,
            "complete": { "cache": complete.cache, "environment": complete.environment },
        },
    }))
}
