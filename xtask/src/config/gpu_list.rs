//! Turns a leg's `gfx` into targets that its SDK can really compile.

use std::ops::Range;

use toml::Spanned;

use super::diagnostic::Diagnostic;
use super::schema::{LegEntry, TargetList, TargetsFile};
use crate::backend::{Gpu, GpuCompiler};
use crate::host::usage::nearest;
use crate::model::{Backend, Gfx, Leg, Os, Toolchain};

pub fn resolve(
    file: &TargetsFile,
    entry: &LegEntry,
    toolchain: Option<&Toolchain>,
) -> Result<Vec<Gfx>, Diagnostic> {
    let backend = *entry.backend.get_ref();
    let mut targets = Vec::new();
    for (word, span) in entry.gfx.iter().flat_map(words) {
        let members = file.gfx.get(&word).map_or_else(|| vec![(word, span)], words);
        for (word, span) in members {
            let problem = || format!("`{word}` cannot be a GPU target of `{}`", entry.id.get_ref());
            let list = nearest(&word, file.gfx.keys());
            let gfx = word.parse().and_then(|gfx| {
                check_gfx(&gfx, backend, entry.os, toolchain)?;
                Ok(gfx)
            });
            let gfx = gfx.map_err(|remedy| {
                let remedy = list.map_or(remedy, |list| format!("did you mean `{list}`?"));
                Diagnostic::new(span, problem(), remedy)
            })?;
            if !targets.contains(&gfx) {
                targets.push(gfx);
            }
        }
    }
    if let (Some(GpuCompiler { example, .. }), []) = (GpuCompiler::of(backend), &targets[..]) {
        return Err(Diagnostic::new(
            entry.gfx.as_ref().map_or(entry.id.span(), Spanned::span),
            format!("the {backend} leg `{}` has an empty gfx list", entry.id.get_ref()),
            format!("the compiler would guess; name the targets, as in gfx = [\"{example}\"]"),
        ));
    }
    Ok(targets)
}

/// Describes each target that the vendor's default index lacks, although another index may have it.
pub fn unreleased(file: &TargetsFile, legs: &[Leg]) -> Vec<String> {
    let mut faults = Vec::new();
    for (entry, Leg { id, promise, .. }) in file.leg.iter().zip(legs) {
        let toolchain = entry.toolchain.as_ref().map(|name| &file.toolchains[name.get_ref()]);
        if toolchain.is_some_and(|toolchain| toolchain.index.is_none()) {
            let gpus = promise.gfx.iter().filter_map(Gfx::gpu);
            faults.extend(gpus.filter(|gpu| gpu.nightly_only).map(|Gpu { target, .. }| {
                format!(
                    "AMD's stable index has no {target} device wheel; remove {target} from `{id}`, \
                     or give its toolchain a nightly `version` and `index`"
                )
            }));
        }
    }
    faults
}

pub(super) fn words(names: &Spanned<TargetList>) -> Vec<(String, Range<usize>)> {
    let split = |text: &str, span: Range<usize>| -> Vec<_> {
        Gfx::words(text).map(|word| (word.to_owned(), span.clone())).collect()
    };
    match names.get_ref() {
        TargetList::Pasted(text) => split(text, names.span()),
        TargetList::Listed(items) => (items.iter())
            .flat_map(|item| match item.get_ref() {
                toml::Value::String(text) => split(text, item.span()),
                number => split(&number.to_string(), item.span()),
            })
            .collect(),
    }
}

/// Says why `toolchain` cannot compile `gfx` on `os`, if it cannot.
pub fn check_gfx(
    gfx: &Gfx,
    backend: Backend,
    os: Os,
    toolchain: Option<&Toolchain>,
) -> Result<(), String> {
    let Some(targets) = GpuCompiler::of(backend) else {
        return Err(format!("the {backend} backend compiles no per-GPU code; leave gfx empty"));
    };
    if gfx.backend() != backend {
        return Err(format!("{gfx} is a {} target, and this is a {backend} leg", gfx.backend()));
    }
    (targets.check)(gfx, os, toolchain.map_or("", |toolchain| &toolchain.version))
}
