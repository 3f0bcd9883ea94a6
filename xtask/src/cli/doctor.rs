//! `doctor`: what this machine lacks, and which leg suits its GPU.

use anyhow::{Result, ensure};

use super::Context;
use crate::backend::FoundGpu;
use crate::config::Config;
use crate::host::console;
use crate::host::table::Table;
use crate::model::{Arch, Backend, Leg, Os, Product};
use crate::toolchain::doctor::{self, Need, State};

/// Say what this machine lacks for a leg, and which leg suits its GPU
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sd-xtask doctor\n  sd-xtask doctor linux-x64-rocm")]
pub struct Args {
    /// A leg's id [default: this machine's baseline leg]
    leg: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let leg = config.leg_or_baseline(args.leg.as_deref())?;
    let mut table = Table::new(&[&leg.id, "state", "detail"]);
    let mut missing = Vec::new();
    for Need { name, state } in doctor::needs(&config, leg) {
        let (verdict, detail) = match state {
            State::Present(what) => ("ok", what),
            State::Fetched(version) => ("later", format!("build-leg installs {version}")),
            State::Advised(command) => ("optional", command),
            State::Missing(command) => {
                missing.push(name.clone());
                ("missing", command)
            }
        };
        table.row([name, verdict.to_owned(), detail]);
    }
    console::result(format!("{table}\n"))?;
    let gpus = doctor::gpus()?;
    if gpus.is_empty() {
        console::result("No NVIDIA or AMD GPU was found. Building needs none.")?;
    }
    gpus.iter().try_for_each(|gpu| console::result(advice(&config, gpu)))?;
    ensure!(
        missing.is_empty(),
        "`{}` cannot be built here without: {}",
        leg.id,
        missing.join(", ")
    );
    Ok(())
}

fn advice(config: &Config, FoundGpu { name, gfx }: &FoundGpu) -> String {
    let here = |backend: Backend| {
        let suits = move |leg: &&Leg| {
            (leg.promise.os, leg.promise.arch, leg.promise.backend, leg.promise.product)
                == (Os::HOST, Arch::HOST, backend, Product::Programs)
        };
        config.legs.iter().filter(suits)
    };
    let native = here(gfx.backend()).filter(|leg| {
        crate::config::check_gfx(gfx, gfx.backend(), Os::HOST, leg.toolchain.as_ref()).is_ok()
    });
    let mut commands: Vec<String> = native.map(|leg| format!("{} --gfx {gfx}", leg.id)).collect();
    if commands.is_empty() {
        commands.extend(here(Backend::Vulkan).map(|leg| leg.id.clone()));
    }
    let commands =
        commands.iter().map(|arguments| format!("\n  {} build-leg {arguments}", super::program()));
    format!("{name} is {gfx}:{}", commands.collect::<String>())
}
