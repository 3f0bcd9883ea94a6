//! Which of a release's assets run on a given GPU.

use crate::backend::{Card, Fit};
use crate::config::Config;
use crate::formats::Manifest;
use crate::github::github_server;
use crate::model::{Arch, AssetSpec, Backend, Product, Promise};

/// An asset, be it published or only planned.
pub struct Offer {
    pub name: String,
    pub promise: Promise,
    pub leg: Option<String>,
    pub size: Option<u64>,
    pub link: Option<String>,
}

pub struct Answer<'a> {
    pub offer: &'a Offer,
    /// `None` for a backend that serves every GPU with the same code.
    pub fit: Option<Fit>,
}

/// The offers that run on `card`. For each system the best fit comes first, and of those the
/// smallest. `arch` is the machine's processor, if the card implies one.
pub fn answers<'a>(offers: &'a [Offer], card: &Card, arch: Option<Arch>) -> Vec<Answer<'a>> {
    let answers = offers.iter().filter_map(|offer| {
        let promise = &offer.promise;
        let (fit, general) = match card {
            Card::Known(gfx) => (promise.fit(gfx), Backend::Vulkan),
            Card::Other => (None, Backend::Vulkan),
            Card::Apple => (None, Backend::Metal),
        };
        let runs = (fit.is_some() || promise.backend == general)
            && promise.product == Product::Programs
            && arch.is_none_or(|arch| arch == promise.arch);
        runs.then_some(Answer { offer, fit })
    });
    let mut answers: Vec<Answer<'_>> = answers.collect();
    answers.sort_by_key(|&Answer { offer: Offer { promise, size, .. }, fit }| {
        (promise.os, fit.is_none(), fit, *size, promise.gfx.len())
    });
    answers
}

pub fn planned(config: &Config) -> Vec<Offer> {
    let tag = config.project.placeholder_tag();
    let offer = |asset: AssetSpec| Offer {
        name: asset.name.replace(tag.as_str(), "<tag>"),
        promise: asset.promise,
        leg: Some(asset.leg),
        size: None,
        link: None,
    };
    config.release_assets(&tag).into_iter().map(offer).collect()
}

/// Leaves out the assets of which the manifest does not say what they run on.
pub fn published(manifest: &Manifest) -> Vec<Offer> {
    let offers = manifest.assets.iter().filter_map(|asset| {
        Some(Offer {
            name: asset.name.clone(),
            promise: asset.promise.clone()?,
            leg: asset.leg.clone(),
            size: Some(asset.size),
            link: link(manifest, &asset.name),
        })
    });
    offers.collect()
}

/// Where users download an asset, if the manifest names its repository.
pub(super) fn link(manifest: &Manifest, name: &str) -> Option<String> {
    let repository = manifest.publish_repo.as_ref()?;
    let tag = &manifest.tag;
    Some(format!("{}/{repository}/releases/download/{tag}/{name}", github_server()))
}
