//! The part of a leg's CMake invocation that is the same on every machine.

use anyhow::Result;

use super::PlannedSource;
use crate::backend::GpuCompiler;
use crate::config::Presets;
use crate::model::{Arch, Cache, CpuBaseline, Invocation, Leg, Os, Product};

/// The preset for a linked build for Windows on Arm. Older sets of presets do not have it.
const WINDOWS_ARM_BASELINE: &str = "armv8.2";

pub fn of(presets: &Presets, leg: &Leg, source: &PlannedSource) -> Result<Invocation> {
    let promise = &leg.promise;
    let stamp = &source.stamp;
    let cache = static_flags(presets, leg, source)?;
    let mut invocation = Invocation { cache, ..Invocation::default() };
    if let Some(targets) = GpuCompiler::of(promise.backend) {
        invocation.define(targets.variable, (targets.list)(&promise.gfx));
    }
    if let (Os::Macos, Some(floor)) = (promise.os, &promise.floor.macos) {
        invocation.define("CMAKE_OSX_DEPLOYMENT_TARGET", floor.to_string());
        let arch = if promise.arch == Arch::X64 { "x86_64" } else { "arm64" };
        invocation.define("CMAKE_OSX_ARCHITECTURES", arch);
    }
    for (name, template) in &promise.project.defines {
        let value = promise.project.fill_with_commit(template, &stamp.tag, &stamp.source_commit);
        invocation.define(name, value);
    }
    invocation.cache.extend(leg.defines.clone());
    Ok(invocation)
}

/// The leg's presets, and its defines on top.
pub fn static_flags(presets: &Presets, leg: &Leg, source: &PlannedSource) -> Result<Cache> {
    let mut cache = Cache::new();
    presets.lay_over(&mut cache, &leg.preset)?;
    cache.extend(leg.defines.clone());
    let wants_plugins = Invocation { cache: cache.clone(), ..Invocation::default() }.has_plugins();
    // ggml looks for plugins beside the running program, which for a library is someone else's.
    let is_library = leg.promise.product == Product::Library;
    if is_library || leg.linked || source.is_linked() || !wants_plugins {
        presets.lay_over(&mut cache, "linked")?;
        match (leg.promise.os, leg.promise.arch) {
            (_, Arch::X64) => {
                presets.lay_over(&mut cache, baseline_preset(leg.promise.cpu_baseline))?;
            }
            (Os::Windows, Arch::Arm64) if presets.has(WINDOWS_ARM_BASELINE) => {
                presets.lay_over(&mut cache, WINDOWS_ARM_BASELINE)?;
            }
            _ => {}
        }
    }
    if is_library {
        presets.lay_over(&mut cache, "library")?;
    }
    cache.extend(leg.defines.clone());
    Ok(cache)
}

fn baseline_preset(baseline: CpuBaseline) -> &'static str {
    match baseline {
        CpuBaseline::V1 => "x86-64",
        CpuBaseline::V2 => "x86-64-v2",
        CpuBaseline::V3 => "x86-64-v3",
    }
}
