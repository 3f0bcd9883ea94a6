//! Turns a leg's `gfx` into targets that its SDK can really compile.

use std::ops::Range;

use toml::Spanned;

use super::diagnostic::Diagnostic;
use super::schema::{LegEntry, Names, TargetsFile};
use crate::host::usage::suggest;
use crate::model::{Backend, GPUS, Gfx, Os, SdkPin, Toolchain, Version};

/// The release whose device wheels [`GPUS`] describes.
const KNOWN_ROCM: &str = "7.14";

pub fn resolve(
    file: &TargetsFile,
    entry: &LegEntry,
    toolchain: &Toolchain,
) -> Result<Vec<Gfx>, Diagnostic> {
    let backend = *entry.backend.get_ref();
    let mut targets = Vec::new();
    for (word, span) in entry.gfx.iter().flat_map(words) {
        let members = file.gfx.get(&word).map_or_else(|| vec![(word, span)], words);
        for (word, span) in members {
            let problem = || format!("`{word}` cannot be a GPU target of `{}`", entry.id.get_ref());
            let list_hint = suggest(&word, file.gfx.keys());
            let gfx = word.parse().and_then(|gfx| {
                check_gfx(&gfx, backend, entry.os, toolchain)?;
                Ok(gfx)
            });
            let gfx = gfx.map_err(|remedy| {
                let meant_a_list = list_hint.starts_with("did you mean");
                Diagnostic::new(span, problem(), if meant_a_list { list_hint } else { remedy })
            })?;
            if !targets.contains(&gfx) {
                targets.push(gfx);
            }
        }
    }
    if targets.is_empty() && backend.compiles_per_gpu() {
        let example = if backend == Backend::Rocm { "gfx1100" } else { "sm_89" };
        return Err(Diagnostic::new(
            entry.gfx.as_ref().map_or(entry.id.span(), Spanned::span),
            format!("the {backend} leg `{}` has an empty gfx list", entry.id.get_ref()),
            format!("the compiler would guess; name the targets, as in gfx = [\"{example}\"]"),
        ));
    }
    Ok(targets)
}

fn words(names: &Spanned<Names>) -> Vec<(String, Range<usize>)> {
    let split = |text: &str, span: Range<usize>| -> Vec<_> {
        Gfx::words(text).map(|word| (word.to_owned(), span.clone())).collect()
    };
    match names.get_ref() {
        Names::Pasted(text) => split(text, names.span()),
        Names::Listed(items) => (items.iter())
            .flat_map(|item| match item.get_ref() {
                toml::Value::String(text) => split(text, item.span()),
                number => split(&number.to_string(), item.span()),
            })
            .collect(),
    }
}

/// Says why `toolchain` cannot compile `gfx` on `os`, if it cannot.
pub fn check_gfx(gfx: &Gfx, backend: Backend, os: Os, toolchain: &Toolchain) -> Result<(), String> {
    if !backend.compiles_per_gpu() {
        return Err(format!("the {backend} backend compiles no per-GPU code; leave gfx empty"));
    }
    if gfx.backend() != backend {
        return Err(format!("{gfx} is a {} target, and this is a {backend} leg", gfx.backend()));
    }
    // A later ROCm has targets unknown here. Installing it proves each one's device wheel.
    if let Toolchain::Rocm(SdkPin { version, .. }) = toolchain
        && Version::release_of(version) > KNOWN_ROCM.parse().ok()
    {
        return Ok(());
    }
    let Some(gpu) = gfx.gpu() else {
        let remedy = suggest(&gfx.to_string(), GPUS.iter().map(|gpu| gpu.target));
        return Err(format!("there is no {gfx}; {remedy}"));
    };
    match (gfx, toolchain) {
        (_, Toolchain::Rocm(SdkPin { version, .. })) if !gpu.systems.contains(&os) => Err(format!(
            "ROCm {version} has no {gfx} device wheel for {os}; remove it from this leg"
        )),
        (&Gfx::Nvidia(capability), Toolchain::Cuda(SdkPin { version, .. })) => {
            let release = Version::release_of(version);
            let is_before = |major, minor| release < Some(Version::new(&[major, minor]));
            let supported = gpu.systems.contains(&os)
                && match capability {
                    ..75 => is_before(13, 0),
                    100 | 120 => !is_before(12, 8),
                    103 | 121 => !is_before(12, 9),
                    _ => true,
                };
            let remedy = "remove it from this leg, or pin another toolkit";
            (supported.then_some(()))
                .ok_or_else(|| format!("CUDA {version} cannot compile {gfx} on {os}; {remedy}"))
        }
        _ => Ok(()),
    }
}
