//! `pack`: a reproducible zip of any folder.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use indicatif::HumanBytes;

use super::Context;
use crate::build::pack;
use crate::host::table::Table;
use crate::host::{console, files, parallel};

/// Write a folder as a reproducible zip, tar.gz or tar.xz
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask pack stage/my-bundle --out dist/my-bundle.zip
  sd-xtask pack stage/my-bundle --out dist/my-bundle.zip --threads 1")]
pub struct Args {
    /// The folder to pack, which becomes the zip's one top folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The archive to write or replace. Its extension decides the format
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Changes the time taken and never the bytes [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn run(_context: &Context, Args { folder, out, threads }: Args) -> Result<()> {
    let start = Instant::now();
    let packed = pack::folder_on(threads.unwrap_or_else(parallel::cores), &folder, &out)?;
    let mut table = Table::new(&["zip", "files", "size", "sha256", "time"]);
    table.row([
        files::name(&out),
        packed.members.len().to_string(),
        HumanBytes(packed.size).to_string(),
        packed.sha256,
        format!("{:.1?}", start.elapsed()),
    ]);
    console::result(table)
}
