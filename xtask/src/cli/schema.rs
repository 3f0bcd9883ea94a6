//! `schema`: the JSON Schema of `targets.toml`.

use anyhow::Result;

use crate::config;
use crate::host::console;

/// Print the JSON Schema of targets.toml, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sd-xtask schema > targets.schema.json")]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<()> {
    console::result_json(&config::json_schema())
}
