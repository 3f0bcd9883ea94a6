//! What users of the previous release would lose.

use super::Manifest;
use crate::model::{Gfx, Promise};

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
        match old.counterpart_in(next) {
            None => losses.push(format!("lost asset: {} has no successor", old.name)),
            Some(new) => {
                let promises = old.promise.iter().zip(&new.promise);
                losses
                    .extend(promises.flat_map(|(old, promise)| weakened(&new.label, old, promise)));
                let lost = (old.features.iter())
                    .filter(|feature| new.features.iter().all(|it| it.name != feature.name));
                losses.extend(
                    lost.map(|it| format!("lost feature: {} lacks {}", new.label, it.name)),
                );
            }
        }
    }
    losses
}

fn weakened(label: &str, old: &Promise, new: &Promise) -> Vec<String> {
    let mut losses = Vec::new();
    let lost: Vec<Gfx> = old.gfx.iter().filter(|gfx| !new.gfx.contains(gfx)).cloned().collect();
    if !lost.is_empty() {
        losses
            .push(format!("lost GPU targets: {label} no longer serves {}", Gfx::join(&lost, ", ")));
    }
    for (name, limit) in new.floor.limits() {
        if let Some((_, was)) =
            old.floor.limits().into_iter().find(|&(it, was)| it == name && was < limit)
        {
            losses.push(format!("raised floor: {label} needs {name} {limit}, up from {was}"));
        }
    }
    losses
}
