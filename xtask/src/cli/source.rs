use anyhow::{Result, bail};

use super::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_context: &Context, _args: Args) -> Result<()> {
    bail!("this command is not built yet")
}
