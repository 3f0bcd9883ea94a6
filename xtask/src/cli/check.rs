//! `check`: validates the configuration, the workflows and the asset names.

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Context};
use crate::build::plan::Conditions;
use crate::build::source;
use crate::config::Config;
use crate::host::console;
use crate::host::usage::suggest;
use crate::model::{Invocation, Leg, Tag};
use crate::release::{matrix, workflow};
use crate::studio;
use crate::usage_error;

/// Validate targets.toml, the presets, the workflows and the asset names
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask check
  sd-xtask check --tag my-cuda-fix    # fails: Studio searches the tag too")]
pub struct Args {
    /// The tag to try the names with [default: a placeholder]
    #[arg(long)]
    tag: Option<Tag>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let tag = args.tag.unwrap_or_else(Tag::placeholder);
    let legs: Vec<&Leg> = config.release_legs().collect();
    let mut faults = overlay_faults(&config, &tag);
    faults.extend(source_faults(&config));
    faults.extend(config.unused_entries.iter().cloned());
    for (wrong, absent) in studio::replay_with_absences(&legs, &tag) {
        let same_system = absent.iter().filter(|leg| leg.promise.os == wrong.host.os);
        let absent: Vec<&str> = same_system.map(|leg| leg.id.as_str()).collect();
        let condition = if absent.is_empty() {
            String::new()
        } else {
            format!(" when {} fail", absent.join(", "))
        };
        faults.push(format!("{wrong}{condition}"));
    }
    let outputs = [("matrix", matrix::OUTPUTS), ("source", source::OUTPUTS)];
    let workflows = workflow::check(&config, &workflow::Interface::new(Cli::command(), &outputs));
    faults.extend(workflows.faults);
    if !faults.is_empty() {
        return Err(usage_error!("the check failed:\n- {}", faults.join("\n- ")));
    }
    workflows.warnings.iter().for_each(console::warning);
    let shards = matrix::jobs(&legs).iter().filter(|job| job.job == "compile").count();
    let allowed = config.release.concurrent_jobs;
    if shards > allowed as usize {
        console::warning(format!(
            "{shards} shards exceed the {allowed} concurrent jobs, so some will queue"
        ));
    }
    console::result(format!(
        "ok: {} legs, {} workflow files, and both of Studio's pickers on {} kinds of host",
        config.legs.len(),
        workflows.files,
        studio::Host::all().len()
    ))
}

/// Presets that only some builds lay over their own must exist too.
fn overlay_faults(config: &Config, tag: &Tag) -> Vec<String> {
    let faults = config.legs.iter().filter_map(|leg| {
        let old_source = Conditions { source_has_plugins: false, ..Conditions::usual(leg, tag) };
        let error = Invocation::new(&config.presets, leg, &old_source).err()?;
        Some(format!("`{}`: {error}", leg.id))
    });
    faults.collect()
}

fn source_faults(config: &Config) -> Vec<String> {
    let patches = config.sources.values().flat_map(|source| &source.patches);
    let missing = patches.filter(|patch| !config.root.join(&patch.file).is_file());
    let mut faults: Vec<String> =
        missing.map(|patch| format!("the patch {} does not exist", patch.file.display())).collect();
    let default = &config.release.source;
    if !config.sources.is_empty()
        && !config.sources.contains_key(default)
        && !config.root.join(default).exists()
    {
        let remedy = suggest(default, config.sources.keys());
        faults.push(format!("release.source is `{default}`, which [sources] lacks; {remedy}"));
    }
    faults
}
