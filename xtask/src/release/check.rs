//! Finds what would stop or spoil a release, before anything is built.

use anyhow::Result;

use super::matrix;
use super::workflow::{self, Interface, WorkflowReport};
use crate::config::Config;
use crate::host::usage::suggest;
use crate::model::{Leg, Tag};
use crate::plan::{PlannedSource, ReleasePlan};
use crate::source;
use crate::studio;

/// `cli` is this tool's command line, against which the workflows are checked.
///
/// The lock is left to the caller, because a release can go on without a leg that the lock lacks.
pub fn all_but_the_lock(config: &Config, tag: &Tag, cli: clap::Command) -> Result<WorkflowReport> {
    let outputs = [
        ("matrix", matrix::OUTPUTS),
        ("source", source::OUTPUTS),
        ("build-leg", &[matrix::FAN_OUT_OUTPUT]),
        ("assemble", super::assemble::OUTPUTS),
    ];
    let mut verdict = workflow::check(config, &Interface::new(cli, &outputs))?;
    verdict.faults.extend(overlay_faults(config));
    verdict.faults.extend(source_faults(config));
    verdict.faults.extend(config.faults.iter().cloned());

    let legs: Vec<&Leg> = config.release_legs().collect();
    if config.project.studio {
        let assets = config.release_assets(tag);
        verdict.faults.extend(studio::naming_faults(&assets));
        verdict.faults.extend(studio::split_legs(&assets));
        verdict.warnings.extend(studio::missing_fallbacks(&legs));
    }
    verdict.warnings.extend(config.unused_entries.iter().cloned());
    verdict.warnings.extend(config.legs.iter().flat_map(idle_profiles));
    let shards: u32 = legs.iter().map(|leg| leg.ci.shards).filter(|&count| count > 1).sum();
    let allowed = config.release.concurrent_jobs;
    if shards > allowed {
        verdict.warnings.push(format!(
            "{shards} shards exceed the {allowed} concurrent jobs, so some will queue"
        ));
    }
    Ok(verdict)
}

fn idle_profiles(leg: &Leg) -> impl Iterator<Item = String> {
    leg.profile_targets.iter().filter_map(|(name, targets)| {
        let share = match targets.len() {
            0 => "none",
            count if count == leg.promise.gfx.len() => "all",
            _ => return None,
        };
        Some(format!(
            "the profile `{name}` has {share} of the targets of `{}`, so it is not built",
            leg.id
        ))
    })
}

/// The presets that a build uses only for a source without plugins must exist too.
fn overlay_faults(config: &Config) -> Vec<String> {
    // `source_faults` reports why a source has no settings.
    let Ok(source) = PlannedSource::placeholder(config, None) else { return Vec::new() };
    let faults = config.legs.iter().filter_map(|leg| {
        let linked = Leg { linked: true, ..leg.clone() };
        let error = ReleasePlan::new(config, source.clone(), &[&linked]).err()?;
        Some(format!("`{}`: {error}", leg.id))
    });
    faults.collect()
}

fn source_faults(config: &Config) -> Vec<String> {
    let mut faults = source::patch_faults(config);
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
