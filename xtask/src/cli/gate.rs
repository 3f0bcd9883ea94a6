//! `gate`: audits a zip or folder.

use anyhow::{Result, ensure};

use super::Context;
use super::bundle_choice::BundleChoice;
use crate::host::{actions, console};
use crate::probe;

/// Audit a bundle from its bytes: ours or anyone's, for any system, without a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask gate dist/sd-<tag>-bin-win-cpu-x64.zip
  sd-xtask gate unpacked/ --leg linux-x64-rocm --gfx gfx1100,gfx1201
  sd-xtask gate download.zip --run --json

Exits with 1 if there is an error. docs/gate.md lists the rules.")]
pub struct Args {
    #[command(flatten)]
    bundle: BundleChoice,
    /// Also start its programs and load its plugins, which runs the bundle's code
    #[arg(long)]
    run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, Args { bundle, run, json }: Args) -> Result<()> {
    let mut report = bundle.audit(context)?;
    if run {
        probe::start(&bundle.path, &mut report)?;
    }
    if json {
        console::result_json(&report)?;
    } else {
        console::result(actions::inert(&report.to_string()))?;
    }
    ensure!(report.passed(), "{} failed the gate", bundle.path.display());
    Ok(())
}
