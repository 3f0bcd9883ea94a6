//! The text of the release page, written for someone who wants to download a build.
//!
//! Text that comes from outside is escaped. What only a maintainer can act on is in the manifest.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanBytes;

use super::{Asset, CHECKSUMS_FILE, Manifest};
use crate::host::table::{Table, markdown_text};
use crate::model::{Gfx, Product, Promise};
use crate::studio;

pub fn render(manifest: &Manifest) -> String {
    let Manifest { source_repo, source_commit, assets, .. } = manifest;
    let origin =
        format!("Prebuilt {}, from {source_repo} at {source_commit}.", manifest.project().name);
    let caveats = assets.iter().filter_map(|asset| studio::caveat(asset.promise.as_ref()?));
    let caveats = Vec::from_iter(BTreeSet::from_iter(caveats.map(str::to_owned)));
    let per_asset = |items: fn(&Asset) -> &[String]| -> Vec<String> {
        assets
            .iter()
            .flat_map(|it| items(it).iter().map(|item| format!("{}: {item}", it.label)))
            .collect()
    };
    let absent = manifest.absent.iter().map(|it| format!("{}: {}", it.label, it.for_users()));
    [
        format!("{} Check a download against {CHECKSUMS_FILE}.\n", markdown_text(&origin)),
        format!("\n## Which download\n\n{}", downloads(assets).markdown()),
        cards(assets)
            .map(|table| format!("\n## Which target is my GPU\n\n{}", table.markdown()))
            .unwrap_or_default(),
        list("Features", &features(assets)),
        list("Known CPU fallbacks", &per_asset(|it| &it.cpu_fallbacks)),
        list("In Unsloth Studio", &caveats),
        list("Absent from this release", &Vec::from_iter(absent)),
        list("Lost since the previous release", &manifest.regressions),
        list("Changes to the source", &manifest.patches),
        list("Not checked", &per_asset(|it| &it.not_checked)),
    ]
    .concat()
}

fn list(title: &str, items: &[String]) -> String {
    let lines: String = items.iter().map(|item| format!("- {}\n", markdown_text(item))).collect();
    if items.is_empty() { lines } else { format!("\n## {title}\n\n{lines}") }
}

fn downloads(assets: &[Asset]) -> Table {
    let mut table = Table::new(&["system", "GPU", "download", "size", "needs", "ran on hardware"]);
    for asset in assets {
        let Some(promise) = &asset.promise else { continue };
        table.row([
            format!("{} {}", promise.os, promise.arch),
            gpus(promise),
            asset.name.clone(),
            HumanBytes(asset.size).to_string(),
            promise.host_needs(),
            asset.ran_on.clone().unwrap_or("not run".to_owned()),
        ]);
    }
    table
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

/// One line for each feature, with the downloads that have it on the same GPU targets.
fn features(assets: &[Asset]) -> Vec<String> {
    let mut labels: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for asset in assets {
        for feature in &asset.features {
            labels.entry(feature.to_string()).or_default().push(&asset.label);
        }
    }
    labels.iter().map(|(feature, labels)| format!("{feature}. In {}.", labels.join(", "))).collect()
}

fn cards(assets: &[Asset]) -> Option<Table> {
    let mut targets: Vec<&Gfx> =
        assets.iter().flat_map(|it| &it.promise).flat_map(|it| &it.gfx).collect();
    targets.sort();
    targets.dedup();
    let mut table = Table::new(&["target", "cards"]);
    for gpu in targets.iter().filter_map(|gfx| gfx.gpu()) {
        table.row([gpu.target, &gpu.cards.join(", ")]);
    }
    (!targets.is_empty()).then_some(table)
}
