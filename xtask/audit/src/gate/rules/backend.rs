//! A bundle that is labelled with a GPU backend and does not hold it.

use super::{Bundle, Remark, Rule};
use crate::loader::Outcome;
use crate::model::Backend;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let backend = bundle.promise.backend;
    if backend == Backend::Cpu {
        return Vec::new();
    }
    let evidence = &backend.description().evidence;
    let files = bundle.backend_files();
    let has_backend = |product: &str| {
        let loads = bundle.loads.iter().filter(|load| load.program() == product);
        let mut images = loads.flat_map(|load| load.images());
        images.any(|image| files.iter().any(|file| file.path == image.path))
    };
    let mut lacking = bundle.products.clone();
    lacking.retain(|product| !has_backend(product));
    // Another project may ship small tools that compute nothing. If its backend lies behind a library
    // that does not load, the resolve rule has named that cause.
    let images = bundle.loads.iter().flat_map(|load| load.images());
    let mut outcomes = images.flat_map(|image| &image.bindings).map(|binding| &binding.outcome);
    let has_evidence = |(path, binary)| (evidence.is_in)(&bundle.contents.file(path, binary));
    let is_cut_off =
        outcomes.any(|outcome| *outcome == Outcome::Missing) && bundle.native().any(has_evidence);
    if bundle.is_discovered() && (!files.is_empty() || is_cut_off) {
        lacking.clear();
    }
    let target = backend.ggml_target();
    let switches = bundle.promise.switches(backend).join("=ON and ");
    let message = format!(
        "has no {backend} backend: it neither loads nor links a {target} that holds {}, so it runs \
         on the CPU; build with {switches}=ON, and ship {target}",
        evidence.name
    );
    let mut remarks: Vec<Remark> =
        lacking.iter().map(|product| Rule::Backend.error(product, &message)).collect();
    remarks.extend(files.iter().filter_map(|file| (evidence.check)(&bundle.shipped(), file)));
    remarks
}

/// Kernel files that are missing or damaged where the backend's libraries will look for them.
pub fn check_data_files(bundle: &Bundle<'_>) -> Vec<Remark> {
    let data_files = &bundle.promise.backend.description().data_files;
    data_files.iter().flat_map(|files| (files.check)(&bundle.shipped())).collect()
}
