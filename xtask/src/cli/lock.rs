//! `lock`: writes `targets.lock`.

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use crate::formats::Lock;
use crate::host::console;
use crate::toolchain::lock;

/// Write targets.lock: the address, size and SHA-256 of every leg's toolchain downloads
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask lock    # after changing a toolchain, a tool, a download or a gfx list

With a lock, builds install nothing else. Commit it beside targets.toml.")]
pub struct Args {
    /// Ids of legs [default: all]
    #[arg(value_name = "LEG")]
    legs: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let config = context.config()?;
    let mut legs = args.legs.iter().map(|id| config.leg(id)).collect::<Result<Vec<_>>>()?;
    if legs.is_empty() {
        legs.extend(&config.legs);
    }
    let step = console::step(format!("Locking the toolchains of {} legs", legs.len()));
    let Lock { downloads, .. } = lock::write(&config, &context.workspace(&config)?, &legs)?;
    drop(step);
    let size = HumanBytes(downloads.iter().map(|file| file.size).fold(0, u64::saturating_add));
    let path = config.root.join(Lock::FILE_NAME);
    console::result(format!("{}: {} downloads, {size}", path.display(), downloads.len()))
}
