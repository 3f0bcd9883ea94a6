//! The command line. Each command has a file with its flags and a `run`.

mod assemble;
mod build_leg;
mod bundle_choice;
mod check;
mod clean_artifacts;
mod completions;
mod context;
mod diff;
mod doctor;
mod gate;
mod init;
mod leg_choice;
mod leg_selection;
mod list;
mod lock;
mod matrix;
mod pack;
mod plan;
mod preflight;
mod probe;
mod publish;
mod schema;
mod set_latest;
mod source;
mod source_choice;
mod toolchain;
mod upload;
mod verify;
mod which;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::context::Context;
use crate::host::usage::UsageError;
use crate::host::{actions, console, process};

/// The commands, by who needs them.
const AUDIENCES: [(&str, &str); 4] = [
    ("If you use a bundle", "probe which doctor gate"),
    ("To set up and build", "init check list plan lock toolchain build-leg"),
    ("To release", "source preflight upload assemble publish verify diff set-latest"),
    ("For scripts and editors", "matrix clean-artifacts pack schema completions"),
];

/// Builds, gates and publishes prebuilts of stable-diffusion.cpp and other ggml projects.
#[derive(Parser)]
#[command(
    name = "sd-xtask",
    version,
    after_help = "Examples:
  sd-xtask probe
  sd-xtask gate some-bundle.zip
  sd-xtask init --legs linux-x64-cpu

In this tool's own repository, write `cargo xtask` for `sd-xtask`.
Exit codes: 0 success, 1 a failed build, gate or publish, 2 a wrong call or configuration."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    List(list::Args),
    Check(check::Args),
    Lock(lock::Args),
    Plan(plan::Args),
    Which(which::Args),
    Source(source::Args),
    Toolchain(toolchain::Args),
    BuildLeg(build_leg::Args),
    Pack(pack::Args),
    Gate(gate::Args),
    Probe(probe::Args),
    Matrix(matrix::Args),
    Preflight(preflight::Args),
    Upload(upload::Args),
    Assemble(assemble::Args),
    Publish(publish::Args),
    Verify(verify::Args),
    Diff(diff::Args),
    SetLatest(set_latest::Args),
    CleanArtifacts(clean_artifacts::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let matches = with_grouped_help(Cli::command()).try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        // clap prints by itself, unless its text quotes a value that the console would change.
        Err(error) if console::is_harmless(&error.to_string()) => error.exit(),
        Err(error) => {
            console::error(error.to_string().trim_start_matches("error: ").trim_end());
            return ExitCode::from(2);
        }
    };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if process::was_interrupted() => {
            console::error("interrupted");
            ExitCode::from(process::INTERRUPTED_EXIT_CODE)
        }
        Err(error) => {
            console::error(format!("{error:#}"));
            if let Err(unwritten) = actions::add_failure(&format!("{error:#}")) {
                console::warning(format!("{unwritten:#}"));
            }
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

/// clap has only one heading for all commands.
fn with_grouped_help(cli: clap::Command) -> clap::Command {
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (audience, names) in AUDIENCES {
        template += &format!("\n{audience}:\n");
        for command in names.split(' ').filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().cloned().unwrap_or_default();
            template += &format!("  {:17}{about}\n", command.get_name());
        }
    }
    cli.help_template(template + "\nOptions:\n{options}{after-help}")
}

fn run(Cli { command, context }: Cli) -> Result<()> {
    console::set_verbosity(context.verbosity());
    process::handle_interrupts()?;
    match command {
        Command::Init(args) => init::run(args),
        Command::Doctor(args) => doctor::run(&context, args),
        Command::List(args) => list::run(&context, args),
        Command::Check(args) => check::run(&context, args),
        Command::Lock(args) => lock::run(&context, args),
        Command::Plan(args) => plan::run(&context, args),
        Command::Which(args) => which::run(&context, args),
        Command::Source(args) => source::run(&context, args),
        Command::Toolchain(args) => toolchain::run(&context, args),
        Command::BuildLeg(args) => build_leg::run(&context, args),
        Command::Pack(args) => pack::run(&context, args),
        Command::Gate(args) => gate::run(&context, args),
        Command::Probe(args) => probe::run(&context, args),
        Command::Matrix(args) => matrix::run(&context, args),
        Command::Preflight(args) => preflight::run(&context, args),
        Command::Upload(args) => upload::run(&context, args),
        Command::Assemble(args) => assemble::run(&context, args),
        Command::Publish(args) => publish::run(&context, args),
        Command::Verify(args) => verify::run(&context, args),
        Command::Diff(args) => diff::run(&context, args),
        Command::SetLatest(args) => set_latest::run(&context, args),
        Command::CleanArtifacts(args) => clean_artifacts::run(&context, args),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(&args),
    }
}

/// How the user calls this tool, for commands that it suggests.
fn program() -> &'static str {
    let name = env!("CARGO_PKG_NAME");
    // `cargo run` sets this for the program that it runs.
    if std::env::var("CARGO_PKG_NAME").is_ok_and(|running| running == name) {
        "cargo xtask"
    } else {
        name
    }
}
