//! Which of a release's assets run on a given GPU.

use std::collections::BTreeSet;

use crate::backend::{Card, Fit};
use crate::config::Config;
use crate::formats::{Asset, Manifest};
use crate::github::github_server;
use crate::model::{Arch, AssetSpec, Backend, Gfx, Product, Promise, Version};

pub struct Answer<'a> {
    pub asset: &'a Asset,
    pub promise: &'a Promise,
    /// `None` for a backend that serves every GPU with the same code.
    pub fit: Option<Fit>,
}

/// The assets that run on `card`. For each system the best fit comes first, and of those the
/// smallest. `arch` is the machine's processor, if the card implies one.
pub fn answers<'a>(assets: &'a [Asset], card: &Card, arch: Option<Arch>) -> Vec<Answer<'a>> {
    let answers = assets.iter().filter_map(|asset| {
        let promise = asset.promise.as_ref()?;
        let (fit, general) = match card {
            Card::Known(gfx) => (promise.fit(gfx), Backend::Vulkan),
            Card::Other => (None, Backend::Vulkan),
            Card::Apple => (None, Backend::Metal),
        };
        let runs = (fit.is_some() || promise.backend == general)
            && promise.product == Product::Programs
            && arch.is_none_or(|arch| arch == promise.arch);
        runs.then_some(Answer { asset, promise, fit })
    });
    let mut answers: Vec<Answer<'_>> = answers.collect();
    answers.sort_by_key(|&Answer { asset, promise, fit }| {
        (promise.os, fit.is_none(), fit, asset.size, promise.gfx.len())
    });
    answers
}

impl Answer<'_> {
    /// The work that this asset leaves to the CPU on a card of this target.
    pub fn cpu_fallbacks(&self, gfx: Option<&Gfx>) -> BTreeSet<&str> {
        let mut reasons = BTreeSet::new();
        let name = gfx.map(Gfx::to_string).unwrap_or_default();
        for text in &self.asset.cpu_fallbacks {
            // The gate writes "on gfx1030, gfx1031, " before a reason that holds for some targets.
            let Some(mut reason) = text.strip_prefix("on ") else {
                reasons.insert(text.as_str());
                continue;
            };
            let mut is_listed = false;
            while let Some((target, rest)) = reason.split_once(", ")
                && target.parse::<Gfx>().is_ok()
            {
                is_listed |= target == name;
                reason = rest;
            }
            reasons.extend(is_listed.then_some(reason));
        }
        // The leg's rules also cover a planned asset, and a card that runs another card's code.
        let card = Vec::from_iter(gfx.filter(|_| self.fit.is_some()).cloned());
        for rule in self.promise.strings.iter().filter(|rule| rule.cpu_fallback) {
            if rule.feature_on(&card).is_some_and(|feature| !feature.not_on.is_empty()) {
                reasons.insert(&rule.reason);
            }
        }
        reasons
    }
}

/// The version of the SDK that built an asset. An older manifest has only its label's major version.
pub fn toolkit(asset: &Asset) -> Option<Version> {
    let recorded = asset.recipe.as_ref().and_then(|recipe| recipe.get("toolchain"));
    let labelled = || asset.label.split_once("cuda")?.1.split('-').next();
    Version::release_of(recorded.map(String::as_str).or_else(labelled)?)
}

/// The assets that a release would have, without their sizes.
pub fn planned(config: &Config) -> Vec<Asset> {
    let tag = config.project.placeholder_tag();
    let planned = |asset: AssetSpec| Asset {
        name: asset.name.replace(tag.as_str(), "<tag>"),
        promise: Some(asset.promise),
        recipe: asset.toolchain.map(|version| [("toolchain".to_owned(), version)].into()),
        ..Asset::default()
    };
    config.release_assets(&tag).into_iter().map(planned).collect()
}

/// Where users download an asset, if the manifest names its repository.
pub fn link(manifest: &Manifest, name: &str) -> Option<String> {
    let repository = manifest.publish_repo.as_ref()?;
    let tag = &manifest.tag;
    Some(format!("{}/{repository}/releases/download/{tag}/{name}", github_server()))
}
