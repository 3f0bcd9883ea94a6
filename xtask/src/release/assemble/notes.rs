//! The text of the release page, written for someone who wants to download a build.
//!
//! Text that comes from outside is escaped. What only a maintainer can act on is in the manifest.

use std::collections::{BTreeMap, BTreeSet};

use super::{Asset, CHECKSUMS_FILE, Manifest, download_tables, metadata_name};
use crate::host::table::markdown_text;
use crate::model::Backend;
use crate::studio;

pub fn render(manifest: &Manifest) -> String {
    let Manifest { source_repo, source_commit, assets, .. } = manifest;
    let origin =
        format!("Prebuilt {}, from {source_repo} at {source_commit}.", manifest.project().name);
    let checksums = metadata_name(manifest.project(), CHECKSUMS_FILE);
    let caveats = assets.iter().filter_map(|asset| studio::caveat(asset.promise.as_ref()?));
    let caveats = Vec::from_iter(BTreeSet::from_iter(caveats.map(str::to_owned)));
    let absent = manifest
        .absent
        .iter()
        .map(|lack| format!("{} ({}): {}", lack.label, lack.leg, lack.for_users()));
    [
        format!("{} Check a download against {checksums}.\n", markdown_text(&origin)),
        format!("\n## Which download\n\n{}", download_tables::by_system(manifest)),
        download_tables::by_card(manifest)
            .map(|table| format!("\n## The smallest download for my GPU\n\n{table}"))
            .unwrap_or_default(),
        list("With two AMD GPUs", &two_amd_gpus(assets)),
        list("Features", &features(assets)),
        list("Known CPU fallbacks", &per_asset(assets, |asset| &asset.cpu_fallbacks)),
        list(
            "Left out",
            &[manifest.left_out.clone(), per_asset(assets, |asset| &asset.left_out)].concat(),
        ),
        list("In Unsloth Studio", &caveats),
        list("Absent from this release", &Vec::from_iter(absent)),
        list("Lost since the previous release", &manifest.regressions),
        list("Changes to the source", &manifest.patches),
        list("Not checked", &per_asset(assets, |asset| &asset.not_checked)),
    ]
    .concat()
}

fn two_amd_gpus(assets: &[Asset]) -> Vec<String> {
    let mut promises = assets.iter().filter_map(|asset| asset.promise.as_ref());
    let has_rocm = promises.any(|promise| promise.backend == Backend::Rocm);
    let advice = "If one ROCm download serves both GPUs, the second can get the first one's kernels \
        and crash. So take the smallest download for the card that is to compute, and set \
        HIP_VISIBLE_DEVICES to that card's number.";
    if has_rocm { vec![advice.to_owned()] } else { Vec::new() }
}

/// A profile does not repeat what is said of its whole bundle.
fn per_asset(assets: &[Asset], items: fn(&Asset) -> &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for asset in assets {
        let whole = assets.iter().find(|other| other.leg == asset.leg && other.profile().is_none());
        let said_of_whole = match (asset.profile(), whole) {
            (Some(_), Some(whole)) => items(whole),
            _ => &[],
        };
        let own = items(asset).iter().filter(|item| !said_of_whole.contains(item));
        lines.extend(own.map(|item| format!("{}: {item}", asset.label)));
    }
    lines
}

fn list(title: &str, items: &[String]) -> String {
    let lines: String = items.iter().map(|item| format!("- {}\n", markdown_text(item))).collect();
    if items.is_empty() { lines } else { format!("\n## {title}\n\n{lines}") }
}

/// One line for each feature, with the downloads that have it on the same GPU targets.
fn features(assets: &[Asset]) -> Vec<String> {
    let mut labels: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for asset in assets.iter().filter(|asset| asset.profile().is_none()) {
        for feature in &asset.features {
            labels.entry(feature.to_string()).or_default().push(&asset.label);
        }
    }
    labels.iter().map(|(feature, labels)| format!("{feature}. In {}.", labels.join(", "))).collect()
}
