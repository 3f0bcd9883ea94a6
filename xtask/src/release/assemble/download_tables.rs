//! The tables in which a reader of the release page finds the right download.

use std::collections::BTreeSet;

use indicatif::HumanBytes;

use crate::backend::{Card, Fit};
use crate::formats::Manifest;
use crate::host::table::{markdown_table, markdown_text};
use crate::model::{Gfx, Product, Promise};
use crate::release::which::{self, Answer};

/// The whole bundles.
pub fn by_system(manifest: &Manifest) -> String {
    let header = ["system", "GPU", "download", "size", "needs", "ran on hardware"];
    let mut rows = vec![Vec::from(header.map(str::to_owned))];
    for asset in manifest.assets.iter().filter(|asset| asset.profile().is_none()) {
        let Some(promise) = &asset.promise else { continue };
        let processor = asset.cpu_baseline.iter().map(|baseline| format!(", {baseline} or later"));
        let needs = promise.host_needs(which::toolkit(asset).as_ref(), None);
        rows.push(vec![
            system(promise),
            markdown_text(&gpus(promise)),
            linked(&asset.name, which::link(manifest, &asset.name).as_deref()),
            HumanBytes(asset.size).to_string(),
            markdown_text(&(needs + &processor.collect::<String>())),
            markdown_text(asset.ran_on.as_deref().unwrap_or("not run")),
        ]);
    }
    markdown_table(rows)
}

/// For each GPU target and system, the smallest asset of every leg that was built for it.
pub fn by_card(manifest: &Manifest) -> Option<String> {
    let with_targets = || {
        manifest
            .assets
            .iter()
            .flat_map(|asset| &asset.promise)
            .filter(|promise| !promise.gfx.is_empty())
    };
    let targets = BTreeSet::from_iter(with_targets().flat_map(|promise| &promise.gfx));
    let systems = BTreeSet::from_iter(with_targets().map(system));
    let header = ["target", "cards"].map(str::to_owned).into_iter().chain(systems.clone());
    let mut rows = vec![Vec::from_iter(header)];
    for &gfx in &targets {
        let cards = gfx.gpu().map(|gpu| gpu.cards.join(", ")).unwrap_or_default();
        let answers = which::answers(&manifest.assets, &Card::Known(gfx.clone()), None);
        let cells = systems.iter().map(|system| smallest_on(system, &answers, manifest));
        rows.push([markdown_text(&gfx.to_string()), cards].into_iter().chain(cells).collect());
    }
    (!targets.is_empty()).then(|| markdown_table(rows))
}

fn smallest_on(wanted: &str, answers: &[Answer<'_>], manifest: &Manifest) -> String {
    let native = answers.iter().filter(|answer| answer.fit == Some(Fit::Native));
    let mut legs = BTreeSet::new();
    let smallest =
        native.filter(|answer| system(answer.promise) == wanted && legs.insert(&answer.asset.leg));
    let describe = |Answer { asset, promise, .. }: &Answer<'_>| {
        let link = which::link(manifest, &asset.name);
        // Without a link, only the whole name finds the file.
        let text = match (&promise.profile, &link) {
            (Some(profile), Some(_)) => &profile.name,
            _ => &asset.name,
        };
        let title = linked(text, link.as_deref());
        format!("{title}, {}", HumanBytes(asset.size))
    };
    Vec::from_iter(smallest.map(describe)).join(", or ")
}

fn linked(text: &str, link: Option<&str>) -> String {
    let text = markdown_text(text);
    link.map_or(text.clone(), |link| format!("[{text}]({link})"))
}

fn system(promise: &Promise) -> String {
    format!("{} {}", promise.os, promise.arch)
}

fn gpus(promise: &Promise) -> String {
    let kind = promise.backend.description().devices.kind;
    let gpus = format!("{kind} {}", Gfx::join(&promise.gfx, ", ")).trim_end().to_owned();
    if promise.product == Product::Library {
        format!("{gpus} (library for bindings)")
    } else {
        gpus
    }
}
