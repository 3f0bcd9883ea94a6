//! `gate`: audits a zip or folder.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use super::bundle_choice::BundleChoice;
use crate::audit::probe;
use crate::backend::Sdk;
use crate::host::console;
use crate::studio;

/// Check any ggml bundle from its bytes, for any system, without a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sd-xtask gate dist/sd-<tag>-bin-win-cpu-x64.zip
  sd-xtask gate unpacked/ --leg linux-x64-rocm --gfx gfx1100,gfx1201
  sd-xtask gate download.zip --run --json

Exits with 1 if there is an error. docs/gate.md lists the rules.")]
pub struct Args {
    /// A folder, zip, tar.gz or tar.xz, or a package for Python, npm or NuGet
    path: PathBuf,
    #[command(flatten)]
    bundle: BundleChoice,
    /// Also start its programs and load its plugins, which runs the bundle's code
    #[arg(long)]
    run: bool,
    /// An installed SDK, whose stub and runtime let the programs start on a machine with no GPU
    #[arg(long, value_name = "DIR", requires = "run")]
    sdk: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, Args { path, bundle, run, sdk, json }: Args) -> Result<()> {
    let path = studio::bundle_in(&path)?;
    let mut report = bundle.audit(context, &path)?;
    if run {
        let backend = report.promise.as_ref().map(|promise| promise.backend);
        let sdk =
            backend.zip(sdk).map(|(backend, root)| Sdk::installed(backend, &root)).transpose()?;
        let sdk_folders = sdk.as_ref().map(Sdk::stand_in_folders).unwrap_or_default();
        probe::start(&path, &sdk_folders, &mut report)?;
    }
    if json {
        console::result_json(&report)?;
    } else {
        console::result(&report)?;
    }
    ensure!(report.passed(), "{} failed the gate", path.display());
    Ok(())
}
