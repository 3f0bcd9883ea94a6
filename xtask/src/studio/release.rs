//! What Studio expects of a release as a whole.

use std::collections::BTreeSet;

use super::picker::has_major;
use super::{Host, Picker, replay_with_absences};
use crate::model::{Backend, Gfx, Leg, Product, Promise, Tag};

/// Each host that would get the wrong asset, whichever optional legs fail.
pub fn naming_faults(legs: &[&Leg], tag: &Tag) -> Vec<String> {
    let faults = replay_with_absences(legs, tag).into_iter().map(|(wrong, absent)| {
        let same_system = absent.iter().filter(|leg| leg.promise.os == wrong.host.os);
        let absent: Vec<&str> = same_system.map(|leg| leg.id.as_str()).collect();
        let condition = if absent.is_empty() {
            String::new()
        } else {
            format!(" when {} fail", absent.join(", "))
        };
        format!("{wrong}{condition}")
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
        let rivals = Vec::from_iter(assets.iter().filter(|it| host.is_served_by(it.1)));
        for &(name, promise) in &rivals {
            let alike = rivals.iter().map(|it| it.0.clone()).filter(|it| lines(it) == lines(name));
            let alike = Vec::from_iter(alike);
            let picked = Picker::Current.pick(&host, &alike);
            let Some((picked, first)) = rivals.iter().find(|it| Some(&*it.0) == picked) else {
                continue;
            };
            let lost = promise.gfx.iter().filter(|gfx| !first.gfx.contains(gfx));
            let lost = Gfx::join(&Vec::from_iter(lost.cloned()), ", ");
            faults.extend((!lost.is_empty()).then(|| {
                format!(
                    "Studio gives every card {picked}, even {lost}, for which {name} is meant; \
                     make them one leg with all the targets, and give it `profiles`"
                )
            }));
        }
    }
    Vec::from_iter(faults)
}

/// [`split_targets`] for a release of these legs.
pub fn split_legs(legs: &[&Leg], tag: &Tag) -> Vec<String> {
    split_targets(&Vec::from_iter(legs.iter().map(|leg| (leg.asset(tag), &leg.promise))))
}

/// The newest Studio takes Vulkan in place of ROCm on most hosts, so that asset must exist.
pub fn missing_fallbacks(legs: &[&Leg]) -> Vec<String> {
    let kind =
        |leg: &Leg| (leg.promise.backend, leg.promise.product, leg.promise.os, leg.promise.arch);
    let warnings = legs.iter().filter_map(|leg| {
        let (Backend::Rocm, Product::Programs, os, arch) = kind(leg) else { return None };
        let has_fallback = legs.iter().any(|other| kind(other) == (Backend::Vulkan, Product::Programs, os, arch));
        (!has_fallback).then(|| format!(
            "the newest Studio skips `{}` on hosts that have no ROCm installed, and there is no Vulkan \
             leg for {os} {arch} for it to take instead", leg.id))
    });
    warnings.collect()
}
