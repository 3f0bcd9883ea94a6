//! `doctor`: what this machine lacks, and which leg suits its GPU.

use anyhow::{Result, ensure};

use super::Context;
use crate::audit::probe;
use crate::config::Config;
use crate::host::console;
use crate::host::table::Table;
use crate::model::{Arch, Backend, Gfx, Leg, Os, Product};
use crate::toolchain::doctor::{self, Need, State};

/// Name this machine's GPU and its target, and in a checkout what it lacks for a leg
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sd-xtask doctor\n  sd-xtask doctor linux-x64-rocm")]
pub struct Args {
    /// A leg's id [default: this machine's baseline leg]
    leg: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    if args.leg.is_none() && context.optional_config()?.is_none() {
        let program = super::program();
        show_gpus(|gfx| format!("\n  {program} which {gfx}"))?;
        return console::result(format!(
            "To see why a bundle leaves a GPU idle: {program} probe [PATH]"
        ));
    }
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
    show_gpus(|gfx| build_commands(&config, gfx))?;
    ensure!(
        missing.is_empty(),
        "`{}` cannot be built here without: {}",
        leg.id,
        missing.join(", ")
    );
    Ok(())
}

/// The drivers are asked, so this works before any SDK is installed.
fn show_gpus(commands: impl Fn(&Gfx) -> String) -> Result<()> {
    let gpus = probe::gpus_of_user()?;
    if gpus.is_empty() {
        console::result("No driver reports a GPU. Building needs none.")?;
    }
    gpus.iter().try_for_each(|gpu| match &gpu.gfx {
        Some(gfx) => console::result(format!("{} is {gfx}:{}", gpu.name, commands(gfx))),
        None => console::result(format!("{} runs the Vulkan bundle.", gpu.name)),
    })
}

fn build_commands(config: &Config, gfx: &Gfx) -> String {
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
    let program = super::program();
    commands.iter().map(|arguments| format!("\n  {program} build-leg {arguments}")).collect()
}
