//! What Studio expects of a release as a whole.

use super::replay_with_absences;
use crate::model::{Backend, Leg, Product, Tag};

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
