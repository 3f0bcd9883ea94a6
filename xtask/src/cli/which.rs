//! `which`: which asset runs on a GPU.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use crate::backend::Fit;
use crate::formats::Manifest;
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{console, files};
use crate::model::{Gfx, Repository, processor_of};
use crate::release::which::{Answer, answers, planned, published};
use crate::studio;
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
    let arch = processor_of(&name).or_else(|| processor_of(&gfx.to_string()));
    let answers = answers(&offers, &gfx, arch);
    let machine = arch.map(|arch| format!(" with an {arch} processor")).unwrap_or_default();
    ensure!(!answers.is_empty(), "no asset runs on {gfx}{machine}; the CPU one still works");
    let mut table = Table::new(&["asset", "runs", "the host needs"]);
    let caveats = BTreeSet::from_iter(answers.iter().filter_map(|it| studio::caveat(it.promise)));
    for Answer { asset, promise, fit } in answers {
        let how = match fit {
            Some(Fit::Native) => "with code built for it",
            Some(Fit::Compatible) => "with an earlier card's code",
            Some(Fit::Portable) => "from PTX, after a slow first start",
            None => "through Vulkan",
        };
        table.row([asset, how, &promise.host_needs()]);
    }
    let caveats: String = caveats.iter().map(|caveat| format!("\n\n{caveat}")).collect();
    console::result(format!("{name} is {gfx}.\n\n{table}{caveats}"))
}
