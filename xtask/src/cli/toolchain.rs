//! `toolchain`: installs a leg's toolchain.

use anyhow::Result;

use super::Context;
use super::leg_choice::LegChoice;
use crate::host::{console, files};
use crate::toolchain::{self, BuildTools, Store};

/// Install a leg's toolchain, and print its SDK's folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask toolchain linux-x64-rocm --dry-run
  sd-xtask toolchain linux-x64-rocm --gfx gfx1100")]
pub struct Args {
    #[command(flatten)]
    choice: LegChoice,
    /// Also fetch the headers in [downloads], into the work folder
    #[arg(long)]
    with_downloads: bool,
    /// Only print what would be fetched
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let workspace = context.workspace(&config)?;
    let leg = args.choice.resolve(&config)?.leg;
    if args.dry_run {
        let mut downloads = toolchain::downloads(&config, &workspace, &leg)?;
        if args.with_downloads {
            downloads.extend(leg.downloads.iter().map(|download| download.url.clone()));
        }
        return console::result(if downloads.is_empty() {
            "nothing to fetch".to_owned()
        } else {
            downloads.join("\n")
        });
    }
    let _step = console::step(format!("Installing the toolchain of {}", leg.id));
    let mut store = Store::open(&config, &workspace)?;
    let BuildTools { cmake, ninja, .. } = BuildTools::install(&config, &mut store)?;
    console::note(format!("{}\n    {}", cmake.display(), ninja.display()));
    let sdk = toolchain::install_sdk(&mut store, &leg)?;
    if args.with_downloads {
        let _lock = files::lock(&workspace.folder_of(&leg.id))?;
        toolchain::Headers::provide(&config, &workspace, &leg, &Vec::from_iter(&leg.downloads))?;
    }
    sdk.map_or(Ok(()), |sdk| console::result(files::slashed(&sdk.root)))
}
