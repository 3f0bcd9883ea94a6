//! The command line. Each command has a file with its flags and a `run`.

mod assemble;
mod clean_artifacts;
mod context;
mod gate;
mod pack;
mod probe;
mod publish;
mod source;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::context::Context;
use crate::host::mistake::Mistake;
use crate::host::{console, process};

/// Builds, gates and publishes stable-diffusion.cpp prebuilts from one targets.toml.
#[derive(Parser)]
#[command(name = "sd-xtask", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    Source(source::Args),
    Pack(pack::Args),
    Gate(gate::Args),
    Probe(probe::Args),
    Assemble(assemble::Args),
    Publish(publish::Args),
    Verify(verify::Args),
    CleanArtifacts(clean_artifacts::Args),
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if process::was_interrupted() => {
            console::error("interrupted");
            ExitCode::from(process::INTERRUPTED_EXIT_CODE)
        }
        Err(error) => {
            console::error(format!("{error:#}"));
            ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
        }
    }
}

fn run(Cli { command, context }: Cli) -> Result<()> {
    console::set_verbosity(context.verbosity());
    process::handle_interrupts()?;
    match command {
        Command::Source(args) => source::run(&context, args),
        Command::Pack(args) => pack::run(&context, args),
        Command::Gate(args) => gate::run(&context, args),
        Command::Probe(args) => probe::run(&context, args),
        Command::Assemble(args) => assemble::run(&context, args),
        Command::Publish(args) => publish::run(&context, args),
        Command::Verify(args) => verify::run(&context, args),
        Command::CleanArtifacts(args) => clean_artifacts::run(&context, args),
    }
}
