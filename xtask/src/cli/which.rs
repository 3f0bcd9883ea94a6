//! `which`: which asset runs on a GPU.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use crate::config::Config;
use crate::formats::Manifest;
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{console, files};
use crate::model::{Backend, Gfx, Product, Promise, Repository, Tag};
use crate::usage_error;

/// Say which asset runs on a GPU, and what the host needs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask which RX 7900 XTX
  sd-xtask which sm_89 --manifest dist/sd-prebuilt-manifest.json
  sd-xtask which gfx1151 --repo unslothai/stable-diffusion.cpp")]
pub struct Args {
    /// A gfx, an sm, or a card's name
    #[arg(required = true)]
    gpu: Vec<String>,
    /// Answer from this manifest instead of targets.toml
    #[arg(long, value_name = "FILE", conflicts_with = "repo")]
    manifest: Option<PathBuf>,
    /// Answer from this repository's latest release
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let name = args.gpu.join(" ");
    let gfx = name.parse().ok().or_else(|| Gfx::of_card(&name)).ok_or_else(|| {
        usage_error!("`{name}` is no card or target that is known here; give its gfx or sm, which `doctor` prints")
    })?;
    let offers = match (&args.manifest, &args.repo) {
        (Some(path), _) => {
            published(files::read_json(path).map_err(|error| usage_error!("{error:#}"))?)?
        }
        (_, Some(repo)) => published(
            Manifest::of_latest_release(&GitHub::from_env()?, repo)?
                .ok_or_else(|| anyhow::anyhow!("{repo} has no release with a manifest"))?,
        )?,
        _ => planned(&context.config()?),
    };
    let mut rows: Vec<_> = offers
        .iter()
        .filter_map(|(asset, promise)| Some((fit(promise, &gfx)?, asset, promise)))
        .collect();
    ensure!(!rows.is_empty(), "no asset runs on {gfx}; the CPU one still works");
    rows.sort_by_key(|(fit, _, promise)| (promise.os, *fit));
    let mut table = Table::new(&["asset", "runs", "the host needs"]);
    for (fit, asset, promise) in rows {
        let how = match fit {
            Fit::Native => "with code built for it",
            Fit::Compatible => "with an earlier card's code",
            Fit::Vulkan => "through Vulkan",
        };
        table.row([asset.clone(), how.to_owned(), promise.host_needs()]);
    }
    console::result(format!("{name} is {gfx}.\n\n{table}"))
}

fn planned(config: &Config) -> Vec<(String, Promise)> {
    let tag = Tag::placeholder();
    config
        .release_legs()
        .map(|leg| (leg.asset(&tag).replace(tag.as_str(), "<tag>"), leg.promise.clone()))
        .collect()
}

fn published(manifest: Manifest) -> Result<Vec<(String, Promise)>> {
    let offers: Vec<_> = manifest
        .assets
        .into_iter()
        .filter_map(|asset| Some((asset.name, asset.promise?)))
        .collect();
    ensure!(
        !offers.is_empty(),
        "this manifest lists no GPU targets; `verify` reads them from the assets"
    );
    Ok(offers)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Native,
    Compatible,
    Vulkan,
}

fn fit(promise: &Promise, gfx: &Gfx) -> Option<Fit> {
    // NVIDIA's code also runs on later cards of its major version, except the `a` forms from
    // 120 up. AMD's never runs on a sibling.
    let is_compatible = |built: &Gfx| match (built, gfx) {
        (Gfx::Nvidia(built @ ..120), Gfx::Nvidia(card)) => built / 10 == card / 10 && built < card,
        _ => false,
    };
    match promise.backend {
        _ if promise.product != Product::Programs => None,
        _ if promise.gfx.contains(gfx) => Some(Fit::Native),
        _ if promise.gfx.iter().any(is_compatible) => Some(Fit::Compatible),
        Backend::Vulkan => Some(Fit::Vulkan),
        _ => None,
    }
}
