//! A bundle that is labelled with a GPU backend and does not hold it.

use super::{Bundle, Remark, Rule};
use crate::backend::{Ggml, ShippedFile};
use crate::model::Backend;
use crate::model::tree::library_stem;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let backend = bundle.promise.backend;
    if backend == Backend::Cpu {
        return Vec::new();
    }
    let (files, evidence) = (files(bundle), &backend.description().evidence);
    let has_backend = |product: &&str| {
        let loads = bundle.loads.iter().filter(|load| load.program() == *product);
        loads
            .flat_map(|load| load.images())
            .any(|image| files.iter().any(|it| it.path == image.path))
    };
    let mut lacking: Vec<&str> =
        bundle.products.iter().copied().filter(|it| !has_backend(it)).collect();
    // Another project may ship small tools that compute nothing.
    if bundle.is_discovered() && !files.is_empty() {
        lacking.clear();
    }
    let switches: Vec<String> =
        bundle.promise.switches(backend).iter().map(|it| format!("{it}=ON")).collect();
    let (target, switches) = (backend.ggml_target(), switches.join(" and "));
    let message = format!(
        "has no {backend} backend: it neither loads nor links a {target} that holds {}, so it runs \
         on the CPU; build with {switches}, and ship {target}",
        evidence.name
    );
    let mut remarks: Vec<Remark> =
        lacking.iter().map(|product| Rule::Backend.error(product, &message)).collect();
    let faults = files.iter().filter_map(|file| (evidence.check)(&bundle.shipped(), file));
    remarks.extend(faults.map(|fault| Rule::Backend.found(fault)));
    remarks
}

/// The loaded files that hold ggml's part of the promised backend: its plugin or library, or
/// whatever links it in.
///
/// Kernels alone do not show that. stable-diffusion.cpp has some of its own in the programs, and
/// they run only on a device that ggml's backend has found.
pub fn files<'a>(bundle: &Bundle<'a>) -> Vec<ShippedFile<'a>> {
    let (description, is_ggml_shared) =
        (bundle.promise.backend.description(), has_shared_ggml(bundle));
    let loaded = bundle.loaded().into_iter().filter(|(path, _)| !bundle.is_vendor(path));
    let loaded = loaded.map(|(path, binary)| bundle.contents.file(path, binary));
    let (files, others): (Vec<_>, Vec<_>) = loaded.partition(|file| {
        let could_hold_it = match is_ggml_shared {
            true => is_ggml_library(file.path),
            false => !links_ggml_without(&description.ggml, file),
        };
        could_hold_it && (description.evidence.is_in)(file)
    });
    if files.is_empty() && description.backend == Backend::Cpu {
        return others.into_iter().filter(|file| bundle.products.contains(&file.path)).collect();
    }
    files
}

pub fn has_shared_ggml(bundle: &Bundle<'_>) -> bool {
    bundle.loaded().into_keys().any(is_ggml_library)
}

pub fn is_ggml_library(path: &str) -> bool {
    library_stem(path).starts_with("ggml")
}

/// ggml's assertions name its source files, which shows the parts of it that were linked in.
fn links_ggml_without(backend: &Ggml, file: &ShippedFile<'_>) -> bool {
    backend.source_file.is_some_and(|own| file.contains("ggml-backend.cpp") && !file.contains(own))
}
