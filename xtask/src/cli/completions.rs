//! `completions`: a completion script for a shell.

use anyhow::Result;
use clap::CommandFactory;

use super::Cli;
use crate::host::console;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(sd-xtask completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    console::result(String::from_utf8(script)?)
}
