//! What users of the previous release would lose.

use std::collections::BTreeMap;

use crate::config;
use crate::formats::{Asset, Manifest};
use crate::model::{Feature, Gfx, Promise, Runtime, Tag};

pub fn record(previous: &Manifest, next: &mut Manifest) {
    // A rerun after publishing finds its own release, which has the comparison already.
    (next.compared_with, next.regressions) = if previous.tag != next.tag {
        (Some(previous.tag.clone()), between(previous, next))
    } else if previous.assets == next.assets {
        (previous.compared_with.clone(), previous.regressions.clone())
    } else {
        (previous.compared_with.clone(), between(previous, next))
    };
}

fn between(previous: &Manifest, next: &Manifest) -> Vec<String> {
    let mut losses = Vec::new();
    for old in &previous.assets {
        let Some(new) = old.counterpart_in(next) else {
            losses.push(format!("lost asset: {} has no successor", old.name));
            continue;
        };
        losses.extend(renamed(&previous.tag, old, new));
        if let Some((was, is)) = old.promise.as_ref().zip(new.promise.as_ref()) {
            losses.extend(weakened(&new.label, was, is));
        }
        if let Some((was, is)) = old.cpu_baseline.as_ref().zip(new.cpu_baseline.as_ref())
            && was < is
        {
            losses.push(format!(
                "raised processor baseline: {} needs {is}, up from {was}",
                new.label
            ));
        }
        for Feature { name, .. } in &old.features {
            if new.features.iter().all(|feature| feature.name != *name) {
                losses.push(format!("lost feature: {} lacks {name}", new.label));
            }
        }
    }
    losses
}

/// An installer that spells out the old name, with only the tag replaced, would not find the asset.
fn renamed(old_tag: &Tag, old: &Asset, new: &Asset) -> Option<String> {
    let under_old_tag = config::asset_name(new.promise.as_ref()?, &new.label, old_tag);
    (under_old_tag != old.name)
        .then(|| format!("renamed asset: {} takes the place of {}", new.name, old.name))
}

fn weakened(label: &str, old: &Promise, new: &Promise) -> Vec<String> {
    let mut losses = Vec::new();
    let lost: Vec<Gfx> = old.gfx.iter().filter(|gfx| !new.gfx.contains(gfx)).cloned().collect();
    if !lost.is_empty() {
        losses
            .push(format!("lost GPU targets: {label} no longer serves {}", Gfx::join(&lost, ", ")));
    }
    if (old.runtime, new.runtime) == (Runtime::Bundled, Runtime::Host) {
        losses.push(format!("lost runtime: {label} needs the host's {} runtime", new.backend));
    }
    let old_limits = BTreeMap::from_iter(old.floor.limits());
    for (name, limit) in new.floor.limits() {
        if let Some(was) = old_limits.get(name).filter(|&&was| was < limit) {
            losses.push(format!("raised floor: {label} needs {name} {limit}, up from {was}"));
        }
    }
    losses
}
