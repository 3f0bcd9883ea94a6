//! `probe`: what a bundle really computes on this machine's GPU.

use anyhow::{Result, ensure};

use super::Context;
use super::bundle_choice::BundleChoice;
use crate::audit::probe;
use crate::formats::ProbeRecord;
use crate::host::table::markdown_text;
use crate::host::{actions, console, digest, files};
use crate::usage_error;

/// Run a bundle on this machine's GPU, and compare its picture with the CPU's
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask probe dist/sd-<tag>-bin-Linux-Ubuntu-22.04-x86_64-cuda13.zip --record
  sd-xtask probe unpacked/ --env GGML_VK_VISIBLE_DEVICES=0

Runs the bundle's code. Exits with 1 unless the leg's backend did the work.")]
pub struct Args {
    #[command(flatten)]
    bundle: BundleChoice,
    /// Write the outcome beside the zip, for `assemble`
    #[arg(long)]
    record: bool,
    /// A variable for the bundle's otherwise clean environment
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[arg(long = probe::child::FLAG, hide = true)]
    as_child: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let path = &args.bundle.path;
    if args.as_child {
        return probe::child::serve(path);
    }
    if args.record && path.is_dir() {
        return Err(usage_error!(
            "--record stores an archive's hash, and {} is a folder",
            path.display()
        ));
    }
    let step = console::step(format!("Probing {}", files::name(path)));
    let mut report = args.bundle.audit(context)?;
    // The floor does not matter here: running it shows whether this machine is new enough.
    report.forgive_floor();
    // The workflow probes all of a leg's assets on one runner.
    if args.record
        && let Some(gpu) = probe::gpu_outside_profile(&report)?
    {
        return console::result(format!("not probed: this profile is not for {gpu}"));
    }
    let probe = probe::on_hardware(path, report, &args.env)?;
    drop(step);
    let has_failed_before = args.record && !probe.record(digest::sha256_file(path)?).store(path)?;
    let text = probe.to_string();
    text.lines()
        .try_for_each(|line| actions::add_summary(&format!("{}  ", markdown_text(line))))?;
    if args.json {
        console::result_json(&probe)?;
    } else {
        console::result(text)?;
    }
    ensure!(probe.report.passed(), "{} failed the probe", path.display());
    ensure!(
        !has_failed_before,
        "these very bytes failed an earlier probe, and that stands; if the machine was at fault, \
         delete {}",
        ProbeRecord::path_beside(path).display()
    );
    Ok(())
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
