//! `which`: which asset runs on a GPU.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use indicatif::HumanBytes;

use super::Context;
use crate::backend::{Card, Fit, processor_of};
use crate::config::{Config, defaults};
use crate::formats::Manifest;
use crate::github::GitHub;
use crate::host::table::Table;
use crate::host::{console, files};
use crate::model::{Backend, Gfx, Promise, Repository, Tag};
use crate::release::which::{self, Answer};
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
    /// Answer from a release of this repository
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// The release, such as the one that Studio pins [default: the latest]
    #[arg(long, conflicts_with = "manifest")]
    tag: Option<Tag>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let name = args.gpu.join(" ");
    let card = Card::named(&name).ok_or_else(|| {
        usage_error!("`{name}` is no card or target that is known here; give its gfx or sm, which `doctor` prints, or its full name")
    })?;
    let (subject, verdict) = match &card {
        Card::Known(gfx) => (gfx.to_string(), format!("{name} is {gfx}.")),
        Card::Apple => (name.clone(), format!("{name} uses Metal.")),
        Card::Other => (
            name.clone(),
            format!(
                "{name} has no CUDA or ROCm target that is known here. If `doctor` prints one, ask for that."
            ),
        ),
    };
    let manifest = manifest(context, &args)?;
    let assets = match &manifest {
        Some(manifest) => manifest.assets.clone(),
        None => which::planned(&config(context)?),
    };
    ensure!(
        assets.iter().any(|asset| asset.promise.is_some()),
        "this manifest lists no GPU targets; `verify` reads them from the assets"
    );
    let arch = processor_of(&name).or_else(|| processor_of(&subject));
    let answers = which::answers(&assets, &card, arch);
    let machine = arch.map(|arch| format!(" with an {arch} processor")).unwrap_or_default();
    ensure!(!answers.is_empty(), "no asset runs on {subject}{machine}; the CPU one still works");
    let gfx = if let Card::Known(gfx) = &card { Some(gfx) } else { None };
    let mut paragraphs = vec![verdict, table(&answers, manifest.as_ref()).to_string()];
    paragraphs.extend(cpu_fallbacks(&answers, gfx));
    paragraphs.extend(beside_integrated_gpu(&answers, gfx));
    let caveats = answers.iter().filter_map(|answer| studio::caveat(answer.promise));
    paragraphs.extend(BTreeSet::from_iter(caveats.map(str::to_owned)));
    console::result(paragraphs.join("\n\n"))
}

fn config(context: &Context) -> Result<Config> {
    context.optional_config()?.map_or_else(defaults::config, Ok)
}

/// `None` if the answer is to come from `targets.toml`.
fn manifest(context: &Context, args: &Args) -> Result<Option<Manifest>> {
    if let Some(path) = &args.manifest {
        return files::read_json(path).map(Some).map_err(|error| usage_error!("{error:#}"));
    }
    let repo = match &args.repo {
        Some(repo) => Some(repo.clone()),
        None => config(context)?.release.repo,
    };
    if args.repo.is_none() && args.tag.is_none() {
        let repo = repo.map_or("OWNER/NAME".into(), String::from);
        console::note(format!(
            "these are the planned assets; for sizes and links, add --repo {repo}"
        ));
        return Ok(None);
    }
    let repo = repo.ok_or_else(|| usage_error!("--tag needs --repo OWNER/NAME"))?;
    let github = GitHub::from_env()?;
    let manifest = match &args.tag {
        None => Manifest::of_latest_release(&github, &repo)?,
        Some(tag) => {
            let release = github.published_release(&repo, tag.as_str())?;
            Manifest::of_release(
                &github,
                &release.with_context(|| format!("{repo} has no release {tag}"))?,
            )?
        }
    };
    let tagged = args.tag.as_ref().map(|tag| format!(" {tag}")).unwrap_or_default();
    manifest.map(Some).with_context(|| format!("{repo} has no release{tagged} with a manifest"))
}

fn cpu_fallbacks(answers: &[Answer<'_>], gfx: Option<&Gfx>) -> BTreeSet<String> {
    let mut sentences = BTreeSet::new();
    for answer in answers {
        let Promise { os, backend, .. } = answer.promise;
        let reasons = answer.cpu_fallbacks(gfx).into_iter();
        sentences.extend(reasons.map(|reason| format!("With {backend} on {os}, {reason}.")));
    }
    sentences
}

/// ROCm can hand a card the kernels of the integrated GPU, if the bundle has both.
fn beside_integrated_gpu(answers: &[Answer<'_>], gfx: Option<&Gfx>) -> Option<String> {
    let mut rocm =
        Vec::from_iter(answers.iter().filter(|answer| answer.promise.backend == Backend::Rocm));
    if rocm.is_empty() || gfx?.is_integrated() {
        return None;
    }
    rocm.retain(|answer| !answer.promise.gfx.iter().any(Gfx::is_integrated));
    rocm.dedup_by_key(|answer| answer.promise.os);
    let names = Vec::from_iter(rocm.iter().map(|answer| answer.asset.name.as_str())).join(" or ");
    let download = if names.is_empty() { names } else { format!("take {names}, and ") };
    Some(format!(
        "If the machine also has an integrated AMD GPU, {download}set HIP_VISIBLE_DEVICES to the \
         card's number, which `probe` gives."
    ))
}

fn table(answers: &[Answer<'_>], manifest: Option<&Manifest>) -> Table {
    let columns = ["asset", "runs", "the host needs", "size", "link"];
    let mut table = Table::new(&columns[..if manifest.is_some() { 5 } else { 3 }]);
    for &Answer { asset, promise, fit } in answers {
        let how = match fit {
            Some(Fit::Native) => "with code built for it",
            Some(Fit::Compatible) => "with an earlier card's code",
            Some(Fit::Portable) => "from PTX, after a slow first start",
            None if promise.backend == Backend::Metal => "through Metal",
            None => "through Vulkan",
        };
        let needs = promise.host_needs(which::toolkit(asset).as_ref(), fit);
        let mut cells = vec![asset.name.clone(), how.to_owned(), needs];
        if let Some(manifest) = manifest {
            cells.push(HumanBytes(asset.size).to_string());
            cells.extend(which::link(manifest, &asset.name));
        }
        table.row(cells);
    }
    table
}
