//! `check`: validates the configuration, the workflows and the asset names.

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Context};
use crate::host::console;
use crate::model::Tag;
use crate::release::check;
use crate::studio;
use crate::toolchain::lock;
use crate::usage_error;

/// Validate targets.toml, its lock, the presets, the workflows and the asset names
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask check
  sd-xtask check --tag my-cuda-fix    # fails: Studio searches the tag too")]
pub struct Args {
    /// The tag to try the names with [default: a placeholder]
    #[arg(long)]
    tag: Option<Tag>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let tag = args.tag.unwrap_or_else(|| config.project.placeholder_tag());
    let mut verdict = check::all_but_the_lock(&config, &tag, Cli::command())?;
    verdict.faults.extend(lock::faults(&config)?);
    if !verdict.faults.is_empty() {
        return Err(usage_error!("the check failed:\n- {}", verdict.faults.join("\n- ")));
    }
    verdict.warnings.iter().for_each(console::warning);
    let mut summary = format!("ok: {} legs, {} workflow files", config.legs.len(), verdict.files);
    if config.project.studio {
        summary += &format!(
            ", and both of Studio's pickers on {} kinds of host",
            studio::Host::all().len()
        );
    }
    console::result(summary)
}
