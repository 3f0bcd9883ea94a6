//! `which`: which asset runs on a GPU.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use super::Context;
use crate::backend::{Card, Fit, processor_of};
use crate::config::defaults;
use crate::formats::Manifest;
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{console, files};
use crate::model::{Backend, Repository};
use crate::release::which::{self, Answer, Offer};
use crate::studio;
use crate::usage_error;

/// Say which assets run on a GPU, the smallest first, and what the host needs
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
    let card = Card::named(&name).ok_or_else(|| {
        usage_error!("`{name}` is no card or target that is known here; give its gfx or sm, which `doctor` prints")
    })?;
    let (subject, verdict) = match &card {
        Card::Known(gfx) => (gfx.to_string(), format!("{name} is {gfx}.")),
        Card::Apple => (name.clone(), format!("{name} uses Metal.")),
        Card::Other => {
            (name.clone(), format!("{name} has no CUDA or ROCm target that is known here."))
        }
    };
    let offers = offers(context, &args)?;
    let arch = processor_of(&name).or_else(|| processor_of(&subject));
    let answers = which::answers(&offers, &card, arch);
    let machine = arch.map(|arch| format!(" with an {arch} processor")).unwrap_or_default();
    ensure!(!answers.is_empty(), "no asset runs on {subject}{machine}; the CPU one still works");
    let caveats = answers.iter().filter_map(|answer| studio::caveat(&answer.offer.promise));
    let mut paragraphs = vec![verdict, table(&answers).to_string()];
    paragraphs.extend(BTreeSet::from_iter(caveats.map(str::to_owned)));
    console::result(paragraphs.join("\n\n"))
}

fn offers(context: &Context, args: &Args) -> Result<Vec<Offer>> {
    let manifest = match (&args.manifest, &args.repo) {
        (Some(path), _) => files::read_json(path).map_err(|error| usage_error!("{error:#}"))?,
        (_, Some(repo)) => Manifest::of_latest_release(&GitHub::from_env()?, repo)?
            .ok_or_else(|| anyhow::anyhow!("{repo} has no release with a manifest"))?,
        _ => {
            let config = context.optional_config()?.map_or_else(defaults::config, Ok)?;
            let repo =
                config.release.repo.as_ref().map_or("OWNER/NAME".into(), Repository::to_string);
            console::note(format!(
                "these are the planned assets; for sizes and links, add --repo {repo}"
            ));
            return Ok(which::planned(&config));
        }
    };
    let offers = which::published(&manifest);
    ensure!(
        !offers.is_empty(),
        "this manifest lists no GPU targets; `verify` reads them from the assets"
    );
    Ok(offers)
}

fn table(answers: &[Answer<'_>]) -> Table {
    let is_published = answers.iter().any(|answer| answer.offer.size.is_some());
    let columns = ["asset", "runs", "the host needs", "size", "link"];
    let columns = &columns[..if is_published { 5 } else { 3 }];
    let mut table = Table::new(columns);
    for Answer { offer: Offer { name, promise, size, link, .. }, fit } in answers {
        let how = match fit {
            Some(Fit::Native) => "with code built for it",
            Some(Fit::Compatible) => "with an earlier card's code",
            Some(Fit::Portable) => "from PTX, after a slow first start",
            None if promise.backend == Backend::Metal => "through Metal",
            None => "through Vulkan",
        };
        let size = size.map(|size| HumanBytes(size).to_string());
        let cells = [name.clone(), how.to_owned(), promise.host_needs()];
        table.row(cells.into_iter().chain(size).chain(link.clone()));
    }
    table
}
