//! What Studio expects of a release as a whole.

use std::collections::BTreeSet;

use super::picker::has_major;
use super::{Host, Picker, replay_with_absences};
use crate::model::{AssetSpec, Backend, Gfx, Leg, Product, Promise};

/// Each host that would get the wrong asset, whichever optional legs fail.
pub fn naming_faults(assets: &[AssetSpec]) -> Vec<String> {
    let faults = replay_with_absences(assets).into_iter().map(|(wrong, absent)| {
        let same_system = absent.iter().filter(|asset| asset.promise.os == wrong.host.os);
        let absent: Vec<&str> = same_system.map(|asset| asset.leg.as_str()).collect();
        let condition = if absent.is_empty() {
            String::new()
        } else {
            format!(" when {} fail", absent.join(", "))
        };
        let remedy = match wrong.intended {
            None => "; add a required leg for that host, or set studio = false under [project]",
            Some(_) => "",
        };
        format!("{wrong}{condition}{remedy}")
    });
    faults.collect()
}

/// Each asset whose cards would be given another one, which has no code for them.
///
/// By name, Studio tells assets of one backend apart only by their CUDA line.
pub fn split_targets(assets: &[(String, &Promise)]) -> Vec<String> {
    let mut faults = BTreeSet::new();
    let lines = |name: &str| Vec::from_iter((1..100).filter(|&major| has_major(name, major)));
    for host in Host::all() {
        let mut rivals = Vec::from_iter(assets);
        rivals.retain(|(_, promise)| host.is_served_by(promise));
        for (name, promise) in &rivals {
            let mut alike = Vec::from_iter(rivals.iter().map(|(rival, _)| rival.clone()));
            alike.retain(|rival| lines(rival) == lines(name));
            let Some(picked) = Picker::Current.pick(&host, &alike) else { continue };
            let Some((_, given)) = rivals.iter().find(|(rival, _)| rival == picked) else {
                continue;
            };
            let mut lost = promise.gfx.clone();
            lost.retain(|gfx| !given.gfx.contains(gfx));
            if !lost.is_empty() {
                faults.insert(format!(
                    "Studio gives every card {picked}, even {}, for which {name} is meant; \
                     make them one leg with all the targets, and give it `profiles`",
                    Gfx::join(&lost, ", ")
                ));
            }
        }
    }
    Vec::from_iter(faults)
}

/// [`split_targets`] for a release of these assets.
pub fn split_legs<'a>(assets: impl IntoIterator<Item = &'a AssetSpec>) -> Vec<String> {
    let named = assets.into_iter().map(|asset| (asset.name.clone(), &asset.promise));
    split_targets(&Vec::from_iter(named))
}

/// The newest Studio takes Vulkan in place of ROCm on most hosts, so that asset must exist.
pub fn missing_fallbacks(legs: &[&Leg]) -> Vec<String> {
    let programs_for = |backend: Backend| {
        legs.iter().filter(move |leg| {
            leg.promise.backend == backend && leg.promise.product == Product::Programs
        })
    };
    let mut warnings = Vec::new();
    for Leg { id, promise: Promise { os, arch, .. }, .. } in programs_for(Backend::Rocm) {
        if !programs_for(Backend::Vulkan)
            .any(|leg| leg.promise.os == *os && leg.promise.arch == *arch)
        {
            warnings.push(format!(
                "the newest Studio skips `{id}` on hosts that have no ROCm installed, and there is no \
                 Vulkan leg for {os} {arch} for it to take instead"
            ));
        }
    }
    warnings
}
