//! `plan`: what would run.

use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::build::plan::{self, Conditions, script};
use crate::config::Config;
use crate::host::console;
use crate::model::{Invocation, Leg, Tag};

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
    let tag = args.tag.unwrap_or_else(|| config.project.placeholder_tag());
    let named: Vec<&Leg> = args.legs.iter().map(|id| config.leg(id)).collect::<Result<_>>()?;
    let legs = if named.is_empty() { config.legs.iter().collect() } else { named };
    if args.json {
        let legs: Result<Vec<_>> = legs.iter().map(|leg| to_json(&config, leg, &tag)).collect();
        return console::result_json(&json!({ "tag": tag, "legs": legs? }));
    }
    let scripts = legs.iter().map(|leg| {
        let invocation = plan::with_placeholders(&config.presets, leg, &tag)?;
        Ok(script::render(leg, &tag, &invocation, super::program()))
    });
    console::result(scripts.collect::<Result<Vec<_>>>()?.join("\n\n"))
}

fn to_json(config: &Config, leg: &Leg, tag: &Tag) -> Result<serde_json::Value> {
    let invocation = Invocation::new(&config.presets, leg, &Conditions::usual(leg, tag))?;
    let complete = plan::with_placeholders(&config.presets, leg, tag)?;
    let profile = |it: &Leg| json!({ "asset": it.asset(tag), "gfx": it.promise.gfx });
    Ok(json!({
        "id": leg.id,
        "os": leg.promise.os,
        "arch": leg.promise.arch,
        "backend": leg.promise.backend,
        "required": leg.required,
        "runner": leg.ci.runner,
        "container": leg.ci.container,
        "asset": leg.asset(tag),
        "gfx": leg.promise.gfx,
        "profiles": Vec::from_iter(leg.profiles().iter().map(profile)),
        "floor": leg.promise.floor,
        "toolchain": leg.toolchain.version(),
        "downloads": Vec::from_iter(leg.downloads.iter().map(|download| &download.url)),
        "cmake": {
            "preset": leg.preset,
            "cache": invocation.cache,
            "environment": invocation.environment,
            "complete": { "cache": complete.cache, "environment": complete.environment },
        },
    }))
}
