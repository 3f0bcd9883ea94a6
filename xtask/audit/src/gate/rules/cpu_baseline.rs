//! The build machine's processor baked into the bundle.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Bundle, Remark, Rule};
use crate::backend::ShippedFile;
use crate::binary::instructions::{self, Allowed, Extensions, Processor};
use crate::bundle::plugin_name;
use crate::loader;
use crate::model::{Arch, CpuBaseline, Os, Product};
use crate::report::Report;

const PORTABLE_FLAGS: &str = "build with GGML_NATIVE=OFF and no -march or /arch";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::from_iter(missing_variant(bundle));
    if is_named_for_avx512(bundle) {
        remarks.push(Remark::NotChecked("instructions: the name asks for AVX-512".to_owned()));
        return remarks;
    }
    let baseline = baseline(bundle);
    // Microsoft builds its runtime for every processor, and no flag of ours changes that.
    let own = bundle.own_files().filter(|file| !loader::is_visual_cpp(file.path));
    let files = own.map(|ShippedFile { path, image, .. }| {
        let plugin = plugin_name(path).filter(|&name| name != baseline_variant(bundle));
        let variant = plugin.and_then(|name| name.strip_prefix("ggml-cpu-"));
        File { path, image, baseline, variant }
    });
    let files: Vec<File<'_>> = files.collect();
    remarks.par_extend(files.par_iter().flat_map_iter(File::check));
    remarks
}

/// The processor to which [`check`] held the bundle, if the bundle proved to run on it.
pub fn oldest_processor(bundle: &Bundle<'_>, report: &Report) -> Option<String> {
    let is_unproven = is_named_for_avx512(bundle)
        || report.has_error(Rule::CpuBaseline)
        || report.has_error(Rule::Loadable);
    if is_unproven { None } else { Some(baseline(bundle).title.to_owned()) }
}

fn is_named_for_avx512(bundle: &Bundle<'_>) -> bool {
    !bundle.is_ours && bundle.contents.name.contains("avx512")
}

/// With CPU variants a bundle must run on every processor, whatever level its promise names.
fn baseline(bundle: &Bundle<'_>) -> Processor {
    let has_variants = cpu_plugins(bundle).iter().any(|name| name.starts_with("ggml-cpu-"));
    let level = if has_variants { CpuBaseline::V1 } else { bundle.promise.cpu_baseline };
    Processor::baseline(bundle.promise.os, bundle.promise.arch, level)
}

struct File<'a> {
    path: &'a str,
    image: &'a [u8],
    baseline: Processor,
    /// The name of a CPU variant that ggml uses only where its score says that it suits.
    variant: Option<&'a str>,
}

impl File<'_> {
    fn check(&self) -> Vec<Remark> {
        let path = self.path;
        let baseline = self.baseline;
        let anywhere = match self.variant.map(Processor::of_variant) {
            None => baseline.extensions,
            Some(Some(named)) => named.union(baseline.extensions),
            Some(None) => Extensions::ALL,
        };
        let on_loading = if self.variant.is_some() { baseline.extensions } else { Extensions::ALL };
        let excess = match instructions::excess(self.image, Allowed { anywhere, on_loading }) {
            Ok(excess) => excess,
            Err(error) => {
                let message = format!("is damaged: {error:#}; build it again");
                return vec![Rule::Loadable.error(path, message)];
            }
        };
        let level = excess
            .level_needed
            .filter(|&level| !Processor::level(level).without(anywhere).is_empty());
        let messages = [
            level.map(|level| self.demands(level)),
            describe(&excess.anywhere).map(|uses| self.crashes(&uses)),
            describe(&excess.on_loading).map(|uses| self.crashes_on_loading(&uses)),
        ];
        let errors =
            messages.into_iter().flatten().map(|message| Rule::CpuBaseline.error(path, message));
        let unknown = (anywhere == Extensions::ALL).then(|| {
            let reason = "its name is not that of a CPU variant that this tool knows";
            Remark::NotChecked(format!("which processors {path} needs once it is chosen: {reason}"))
        });
        errors.chain(unknown).collect()
    }

    /// The oldest processor that the file is meant for.
    fn processor(&self) -> String {
        match self.variant {
            Some(variant) => format!("the processor that it is named for, {variant}"),
            None => format!("its baseline, {}", self.baseline.name),
        }
    }

    fn demands(&self, level: u32) -> String {
        format!(
            "has a note that demands x86-64-v{level}, so the loader refuses it on {}; build \
             without -mneeded or -z x86-64-v{level}, on a system whose own libraries have no such note",
            self.processor()
        )
    }

    fn crashes(&self, uses: &str) -> String {
        let remedy = if self.variant.is_some() { "ship it under its own name, or " } else { "" };
        format!("{uses}, and so crashes on {}; {remedy}{PORTABLE_FLAGS}", self.processor())
    }

    fn crashes_on_loading(&self, uses: &str) -> String {
        format!(
            "{uses}, as part of its constructors, destructors or ggml_backend_score. ggml runs those \
             on every processor, so it crashes on the baseline, {}; move that work to the first \
             use, and build without link-time optimisation",
            self.baseline.name
        )
    }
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
