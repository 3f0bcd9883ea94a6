//! The build machine's processor baked into the bundle.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Bundle, Remark, Rule};
use crate::backend::ShippedFile;
use crate::binary::instructions::{self, Allowed, Extensions, Processor};
use crate::bundle::{is_ggml_library, plugin_name};
use crate::loader;
use crate::model::tree::folder_of;
use crate::model::{Arch, CpuBaseline, Os, Product, Severity};

const PORTABLE_FLAGS: &str = "build with GGML_NATIVE=OFF and no -march or /arch";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::from_iter(missing_variant(bundle));
    let mut files = Vec::new();
    // Microsoft builds its runtime for every processor, and no flag of ours changes that.
    for file in bundle.own_files().filter(|file| !loader::is_visual_cpp(file.path)) {
        let path = file.path;
        if is_named_for(bundle, path, "avx512") {
            remarks.push(Remark::NotChecked("instructions: the name asks for AVX-512".to_owned()));
            continue;
        }
        let is_plugin = bundle.loads.iter().any(|load| load.plugin == Some(path));
        let plugin =
            plugin_name(path).filter(|&name| is_plugin && name != baseline_variant(bundle));
        let variant = plugin.and_then(|name| name.strip_prefix("ggml-cpu-"));
        // OpenSSL and OpenBLAS test the processor in assembly, in ways that are not all recognised.
        if bundle.is_ours
            || bundle.products.contains(&path)
            || is_ggml_library(path)
            || file.contains("ggml")
        {
            files.push((file, baseline(bundle, path), variant));
        } else {
            remarks.push(Remark::NotChecked(format!("the instructions of {path}: it has no ggml")));
        }
    }
    let check = |(file, baseline, variant)| check_file(file, baseline, variant);
    remarks.par_extend(files.into_par_iter().flat_map_iter(check));
    remarks
}

/// The processor to which [`check`] holds the bundle. Nothing states a stranger's.
pub fn held_to(bundle: &Bundle<'_>) -> String {
    let title =
        if is_named_for(bundle, "", "avx512") { "AVX-512" } else { baseline(bundle, "").title };
    format!("{title}{}", if bundle.is_ours { "" } else { ", assumed" })
}

/// That processor, if the bundle proved to run on it.
pub fn oldest_processor(bundle: &Bundle<'_>, remarks: &[Remark]) -> Option<String> {
    let disproves = |remark: &Remark| match remark {
        Remark::Finding(found) if found.rule == Rule::Loadable => found.severity == Severity::Error,
        Remark::Finding(found) => found.rule == Rule::CpuBaseline,
        _ => false,
    };
    let is_unproven = is_named_for(bundle, "", "avx512") || remarks.iter().any(disproves);
    if is_unproven { None } else { Some(baseline(bundle, "").title.to_owned()) }
}

/// A stranger's package may have a folder for each kind of processor.
fn is_named_for(bundle: &Bundle<'_>, path: &str, word: &str) -> bool {
    let names = [&bundle.contents.name, folder_of(path)];
    !bundle.is_ours && names.iter().any(|name| name.to_lowercase().contains(word))
}

/// With CPU variants a bundle must run on every processor, whatever level its promise names.
fn baseline(bundle: &Bundle<'_>, path: &str) -> Processor {
    let has_variants = cpu_plugins(bundle).iter().any(|name| name.starts_with("ggml-cpu-"));
    let level = match has_variants {
        true => CpuBaseline::V1,
        false if is_named_for(bundle, path, "noavx") => CpuBaseline::V2,
        false => bundle.promise.cpu_baseline,
    };
    Processor::baseline(bundle.promise.os, bundle.promise.arch, level)
}

/// `variant` is set for a CPU variant, which ggml uses only where its score says that it suits.
fn check_file(file: ShippedFile<'_>, baseline: Processor, variant: Option<&str>) -> Vec<Remark> {
    let path = file.path;
    let anywhere = match variant.map(Processor::of_variant) {
        None => baseline.extensions,
        Some(Some(named)) => named.union(baseline.extensions),
        Some(None) => Extensions::ALL,
    };
    let on_loading = if variant.is_some() { baseline.extensions } else { Extensions::ALL };
    let excess = match instructions::excess(file.image, Allowed { anywhere, on_loading }) {
        Ok(excess) => excess,
        Err(error) => {
            let message = format!("is damaged: {error:#}; build it again");
            return vec![Rule::Loadable.error(path, message)];
        }
    };
    let oldest = match variant {
        Some(variant) => format!("the processor that it is named for, {variant}"),
        None => format!("its baseline, {}", baseline.name),
    };
    let mut faults = Vec::new();
    if let Some(level) = excess.level_needed
        && !Processor::level(level).without(anywhere).is_empty()
    {
        faults.push(format!(
            "has a note that demands x86-64-v{level}, so the loader refuses it on {oldest}; build \
             without -mneeded or -z x86-64-v{level}, on a system whose own libraries have no such note"
        ));
    }
    if let Some(uses) = describe(&excess.anywhere) {
        let remedy = if variant.is_some() { "ship it under its own name, or " } else { "" };
        faults.push(format!("{uses}, and so crashes on {oldest}; {remedy}{PORTABLE_FLAGS}"));
    }
    if let Some(uses) = describe(&excess.on_loading) {
        faults.push(format!(
            "{uses}, as part of its constructors, destructors or ggml_backend_score. ggml runs those \
             on every processor, so it crashes on the baseline, {}; move that work to the first \
             use, and build without link-time optimisation",
            baseline.name
        ));
    }
    let errors = faults.into_iter().map(|fault| Rule::CpuBaseline.error(path, fault));
    let unknown = (anywhere == Extensions::ALL).then(|| {
        let reason = "its name is not that of a CPU variant that this tool knows";
        Remark::NotChecked(format!("which processors {path} needs once it is chosen: {reason}"))
    });
    errors.chain(unknown).collect()
}

/// `None` if there are no uses.
fn describe(uses: &BTreeMap<u64, Extensions>) -> Option<String> {
    let first = uses.keys().next()?;
    let count = uses.len();
    let extensions = uses.values().fold(Extensions::NONE, |all, &used| all.union(used));
    Some(format!(
        "uses {extensions} in {count} of its functions without testing the processor, first in the \
         one at {first:#x}"
    ))
}

/// The variant that every processor can fall back to.
fn baseline_variant(bundle: &Bundle<'_>) -> &'static str {
    match (bundle.promise.os, bundle.promise.arch) {
        (_, Arch::X64) => "ggml-cpu-x64",
        (Os::Macos, Arch::Arm64) => "ggml-cpu-apple_m1",
        (Os::Windows, Arch::Arm64) => "ggml-cpu-armv8.2_2",
        (Os::Linux, Arch::Arm64) => "ggml-cpu-armv8.0_1",
    }
}

fn cpu_plugins<'a>(bundle: &Bundle<'a>) -> Vec<&'a str> {
    let names = bundle.loads.iter().filter_map(|load| plugin_name(load.plugin?));
    names.filter(|name| name.starts_with("ggml-cpu")).collect()
}

fn missing_variant(bundle: &Bundle<'_>) -> Option<Remark> {
    let plugins = cpu_plugins(bundle);
    let baseline = baseline_variant(bundle);
    let loaded = &bundle.loaded;
    let exported = |symbol| loaded.values().any(|binary| binary.exports_function(symbol));
    let has_no_cpu_code = exported("ggml_backend_load_all") && !exported("ggml_backend_cpu_reg");
    let is_served = match plugins[..] {
        [] => !has_no_cpu_code,
        _ => plugins.contains(&baseline) || plugins.contains(&"ggml-cpu"),
    };
    if let (Product::Library, Some(library)) = (bundle.promise.product, bundle.products.first())
        && !bundle.is_discovered()
    {
        let message = "has no CPU backend linked in, so a binding finds no device; build with \
                       GGML_BACKEND_DL=OFF";
        return (!is_served).then(|| Rule::Backend.error(library, message));
    }
    let file = match bundle.promise.os {
        Os::Windows => format!("{baseline}.dll"),
        Os::Linux | Os::Macos => format!("lib{baseline}.so"),
    };
    let message = format!(
        "is missing, so a processor that suits no other variant gets no CPU backend at all; \
         build the {baseline} target and ship it beside the program"
    );
    (!is_served).then(|| Rule::CpuBaseline.error(&file, message))
}
