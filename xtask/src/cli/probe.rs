//! `probe`: whether a bundle computes on this machine's GPU, and if not, why.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use ggml_audit::host::text::anonymous;

use super::Context;
use super::bundle_choice::BundleChoice;
use crate::audit::probe;
use crate::formats::ProbeRecord;
use crate::host::table::markdown_text;
use crate::host::usage::UsageError;
use crate::host::{actions, console, digest, files};
use crate::{studio, usage_error};

/// Run a bundle on this machine's GPU, and name the cause if the GPU stays idle
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask probe
  sd-xtask probe dist/sd-<tag>-bin-Linux-Ubuntu-22.04-x86_64-cuda13.zip --record
  sd-xtask probe unpacked/ --env GGML_VK_VISIBLE_DEVICES=0

Runs the bundle's code. Exits with 1 unless the leg's backend did the work.")]
pub struct Args {
    /// A folder or an archive [default: the folder that Studio installed]
    path: Option<PathBuf>,
    #[command(flatten)]
    bundle: BundleChoice,
    /// Run in a clean environment, and write the outcome beside the zip for `assemble`
    #[arg(long)]
    record: bool,
    /// A variable for the bundle, which otherwise gets only those about libraries and GPUs
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[arg(long = probe::child::FLAG, hide = true)]
    request: Option<PathBuf>,
    #[arg(long = probe::child::DRIVER_FLAG, hide = true)]
    driver: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    if let Some(request) = &args.request {
        return probe::child::serve(request);
    }
    if let Some(backend) = &args.driver {
        return probe::child::ask_driver(backend);
    }
    // An error is pasted into bug reports too.
    examine(context, args).map_err(|error| {
        let text = anonymous(&format!("{error:#}"));
        if error.is::<UsageError>() { usage_error!("{text}") } else { anyhow!(text) }
    })
}

fn examine(context: &Context, args: Args) -> Result<()> {
    let path = &studio::bundle_in(&args.path.map_or_else(studio_folder, Ok)?)?;
    if args.record && path.is_dir() {
        return Err(usage_error!(
            "--record stores an archive's hash, and {} is a folder",
            path.display()
        ));
    }
    let step = console::step(format!("Probing {}", files::name(path)));
    let mut report = args.bundle.audit(context, path)?;
    // The floor does not matter here: running it shows whether this machine is new enough.
    report.forgive_floor();
    // The workflow probes all of a leg's assets on one runner.
    if args.record
        && let Some(gpu) = probe::gpu_outside_profile(&report)?
    {
        return console::result(format!("not probed: this profile is not for {gpu}"));
    }
    let examination = probe::examine(path, report, args.record, &args.env)?;
    let probe = &examination.probe;
    drop(step);
    let has_failed_before = args.record && !probe.record(digest::sha256_file(path)?).store(path)?;
    let text = anonymous(&examination.to_string());
    text.lines()
        .try_for_each(|line| actions::add_summary(&format!("{}  ", markdown_text(line))))?;
    if args.json {
        let json = anonymous(&serde_json::to_string(&examination)?);
        console::result_json(&json.parse::<serde_json::Value>()?)?;
    } else {
        console::result(text)?;
    }
    let fate = if probe.success.is_some() {
        "runs here, but has the errors above"
    } else {
        "failed the probe"
    };
    ensure!(probe.report.passed(), "{} {fate}", files::name(path));
    ensure!(
        !has_failed_before,
        "these very bytes failed an earlier probe, and that stands; if the machine was at fault, \
         delete {}",
        ProbeRecord::path_beside(path).display()
    );
    Ok(())
}

fn studio_folder() -> Result<PathBuf> {
    let folder = studio::install_folder();
    if !folder.is_dir() {
        let shown = folder.display();
        return Err(usage_error!(
            "Studio has installed nothing in {shown}; name a folder or an archive"
        ));
    }
    Ok(folder)
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
