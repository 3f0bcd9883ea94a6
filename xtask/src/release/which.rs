//! Which of a release's assets run on a given GPU.

use anyhow::{Result, ensure};

use crate::backend::Fit;
use crate::config::Config;
use crate::formats::Manifest;
use crate::model::{Arch, Backend, Gfx, Leg, Product, Promise};

/// An asset, under its name.
pub type Offer = (String, Promise);

pub struct Answer<'a> {
    pub asset: &'a str,
    pub promise: &'a Promise,
    /// `None` for a backend that serves every GPU with the same code.
    pub fit: Option<Fit>,
}

/// The offers that run on `gfx`, the best first for each system. `arch` is the machine's
/// processor, if the card implies one.
pub fn answers<'a>(offers: &'a [Offer], gfx: &Gfx, arch: Option<Arch>) -> Vec<Answer<'a>> {
    let answers = offers.iter().filter_map(|(asset, promise)| {
        let fit = promise.fit(gfx);
        let runs = (fit.is_some() || promise.backend == Backend::Vulkan)
            && promise.product == Product::Programs
            && arch.is_none_or(|arch| arch == promise.arch);
        runs.then_some(Answer { asset, promise, fit })
    });
    let mut answers: Vec<Answer<'_>> = answers.collect();
    answers.sort_by_key(|answer| (answer.promise.os, answer.fit.is_none(), answer.fit));
    answers
}

pub fn planned(config: &Config) -> Vec<Offer> {
    let tag = config.project.placeholder_tag();
    let name = |leg: &Leg| leg.asset(&tag).replace(tag.as_str(), "<tag>");
    config.release_legs().map(|leg| (name(leg), leg.promise.clone())).collect()
}

pub fn published(manifest: Manifest) -> Result<Vec<Offer>> {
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
