//! `build-leg`: from a source to a gated zip.

use std::path::{self, PathBuf};
use std::time::Instant;

use anyhow::Result;
use indicatif::{FormattedDuration, HumanBytes};

use super::Context;
use super::leg_choice::LegChoice;
use super::source_choice::SourceChoice;
use crate::build::{self, BuildRequest, Finished, Outcome, Shard, sign, sizes};
use crate::host::table::{Table, markdown_text};
use crate::host::{actions, console};
use crate::release::matrix::{self, FAN_OUT_OUTPUT};

/// Build one leg, from its source to a gated zip
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask build-leg --source snapshot
  sd-xtask build-leg linux-x64-rocm --source upstream --gfx gfx1100
  sd-xtask build-leg linux-x64-cuda13 --source ../stable-diffusion.cpp --sdk /usr/local/cuda")]
pub struct Args {
    #[command(flatten)]
    choice: LegChoice,
    #[command(flatten)]
    source: SourceChoice,
    /// Where the asset goes [default: dist beside targets.toml]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Use this installed SDK instead of the configured one
    #[arg(long, value_name = "DIR")]
    sdk: Option<PathBuf>,
    /// Build the shared library and its header instead of the programs
    #[arg(long)]
    library: bool,
    /// Fail instead of making a local-only bundle
    #[arg(long)]
    release: bool,
    /// Compilers to run at once [default: as many as cores and memory allow]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// If the compiler cache lacks much, only list what it lacks in this folder, for shards to compile
    #[arg(long, value_name = "DIR", conflicts_with = "objects")]
    fan_out: Option<PathBuf>,
    /// Only compile this share of the objects, into --objects
    #[arg(long, value_name = "INDEX/COUNT", requires = "objects")]
    shard: Option<Shard>,
    /// Where shards leave their objects, and where the finishing build finds them
    #[arg(long, value_name = "DIR")]
    objects: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let started = Instant::now();
    let config = args.source.configure(context.config()?)?;
    let workspace = context.workspace(&config)?;
    let plan = context.stored_plan(&config)?;
    let mut variant = args.choice.resolve(&config)?;
    if args.library {
        variant.build_library();
    }
    // A shard only compiles, so a shard is never given the secrets.
    if args.shard.is_none()
        && let Some(reason) = variant.leg.signer.as_ref().and_then(sign::missing_secrets)
    {
        variant.leave_unsigned(format!("it is unsigned, because {reason}"));
    }
    let planned_archive =
        context.plan.as_ref().zip(plan.as_ref()).and_then(|(path, plan)| plan.archive_beside(path));
    let request = BuildRequest {
        config: &config,
        workspace: &workspace,
        plan: plan.as_ref(),
        source: args.source.source.as_deref().or(planned_archive.as_deref()),
        tag: args.source.tag.as_ref(),
        sdk: args.sdk.as_deref(),
        for_release: args.release,
        jobs: args.jobs.map(usize::from),
        fan_out: args.fan_out.map(path::absolute).transpose()?,
        shard: args.shard,
        objects: args.objects.map(path::absolute).transpose()?,
        out: path::absolute(args.out.unwrap_or_else(|| config.root.join("dist")))?,
    };
    let leg = &variant.leg;
    actions::add_summary(&format!("## {}\n", leg.id))?;
    let Outcome { assets, mut failures, hit_rate, shards } = build::run(&request, &variant)?;
    if let Some(count) = shards {
        let jobs = matrix::jobs_of(leg, &leg.ci, count);
        actions::set_output(FAN_OUT_OUTPUT, &matrix::output(&jobs, FAN_OUT_OUTPUT))?;
        let verdict = format!("{} is left to {count} shards", leg.id);
        actions::add_summary(&markdown_text(&verdict))?;
        return console::result(verdict);
    }
    if let Some(hit_rate) = hit_rate {
        actions::add_summary(&format!("{hit_rate}\n"))?;
        console::result(hit_rate)?;
    }
    if let Some(whole) = assets.first() {
        report(whole, &assets, started)?;
    }
    let last = failures.pop();
    failures.iter().for_each(|failure| console::error(format!("{failure:#}")));
    last.map_or(Ok(()), Err)
}

fn report(whole: &Finished, assets: &[Finished], started: Instant) -> Result<()> {
    let Finished { receipt, members, report, .. } = whole;
    let features = report.features.iter().map(|feature| format!("feature: {feature}"));
    let notes = report.notes.iter().map(|note| format!("note: {note}"));
    let unchecked = report.not_checked.iter().map(|check| format!("not checked: {check}"));
    let local_only = receipt.bundle.local_only.iter().map(|reason| format!("local only: {reason}"));
    let of_profiles = assets[1..].iter().flat_map(|profile| &profile.report.findings);
    let warnings: Vec<String> = report
        .findings
        .iter()
        .chain(of_profiles.filter(|finding| !report.findings.contains(finding)))
        .map(|finding| format!("{}: {}", finding.file, finding.message))
        .chain(receipt.left_out.clone())
        .chain(local_only)
        .collect();
    warnings.iter().for_each(console::warning);
    let facts = features.chain(notes).chain(unchecked).inspect(|fact| console::note(fact));
    for remark in warnings.into_iter().chain(facts) {
        actions::add_summary(&format!("- {}", markdown_text(&remark)))?;
    }
    let mut closing = Table::new(&["asset", "size", "sha256", "time"]);
    for Finished { path, receipt, .. } in assets {
        closing.row([
            path.display().to_string(),
            HumanBytes(receipt.size).to_string(),
            receipt.sha256.clone(),
            FormattedDuration(started.elapsed()).to_string(),
        ]);
    }
    for table in sizes::tables(&receipt.bundle, members).into_iter().chain([closing]) {
        actions::add_summary(&format!("\n{}", table.markdown()))?;
        console::result(format!("\n{table}"))?;
    }
    Ok(())
}
