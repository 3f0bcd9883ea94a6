//! `gate`: audits a zip or folder.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use crate::gate::{self, Expected};
use crate::host::{actions, console};
use crate::leg::Gfx;
use crate::mistake;

/// Audit a bundle from its bytes: ours or anyone's, for any system, without a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cargo xtask gate dist/sd-<tag>-bin-win-cpu-x64.zip
  cargo xtask gate unpacked/ --leg linux-x64-rocm --gfx gfx1100,gfx1201
  cargo xtask gate download.zip --json

Exits with 1 if there is an error. docs/gate.md lists the rules.")]
pub struct Args {
    /// A zip or a folder
    path: PathBuf,
    /// The leg to hold it to [default: its own record, or what its name and contents say]
    #[arg(long)]
    leg: Option<String>,
    /// The GPU targets that it must serve, in place of the leg's
    #[arg(long, value_name = "A,B")]
    gfx: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let gfx = args.gfx.as_deref().map(targets).transpose()?;
    let (promise, legs) = match &args.leg {
        Some(id) => (Some(context.config()?.leg(id)?.promise.clone()), Vec::new()),
        None => (None, context.optional_config()?.map(|config| config.legs).unwrap_or_default()),
    };
    let report = gate::audit_among(&args.path, &Expected { promise, gfx }, &legs)?;
    if args.json {
        console::result_json(&report)?;
    } else {
        console::result(actions::inert(&report.to_string()))?;
    }
    ensure!(report.passed(), "{} failed the gate", args.path.display());
    Ok(())
}

fn targets(list: &str) -> Result<Vec<Gfx>> {
    let targets: Result<Vec<Gfx>, String> = Gfx::words(list).map(str::parse).collect();
    match targets {
        Ok(targets) if targets.is_empty() => Err(mistake!("--gfx names no target")),
        Ok(targets) => Ok(targets),
        Err(problem) => Err(mistake!("--gfx: {problem}")),
    }
}
