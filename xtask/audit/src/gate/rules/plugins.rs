//! A plugin that is in the bundle, and that ggml will pass over without a word.

use super::{Bundle, Remark, Rule};
use crate::binary::Kind;
use crate::bundle::{Load, plugin_name};
use crate::host::text::some_of;
use crate::model::tree::folder_of;
use crate::model::{Os, Product, Severity};

/// ggml tries `ggml-NAME` and `ggml-NAME-*` for each of these.
#[rustfmt::skip]
const TRIED: &[&str] = &[
    "blas", "cann", "cpu", "cuda", "hexagon", "hip", "kompute", "metal", "musa", "opencl",
    "openvino", "rpc", "sycl", "virtgpu", "vulkan", "zendnn",
];
const ENTRY_POINT: &str = "ggml_backend_init";
/// ggml chooses among the variants of a backend by what this function returns.
const SCORE: &str = "ggml_backend_score";
/// The prefix of the functions with which a program has ggml open plugins.
const LOADER: &str = "ggml_backend_load";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = misplaced(bundle);
    remarks.extend(bundle.loads.iter().filter_map(|load| unusable(bundle, load)));
    remarks.extend(never_opened(bundle));
    remarks
}

fn unusable(bundle: &Bundle<'_>, load: &Load<'_>) -> Option<Remark> {
    let path = load.plugin?;
    let binary = bundle.binaries[path];
    let name = plugin_name(path)?.strip_prefix("ggml-")?;
    let family = name.split_once('-').map_or(name, |(family, _variant)| family);
    let message = if !is_tried(bundle, load, family) {
        // Another project may load a backend of its own, by its path.
        let is_needed = bundle.backend_files().iter().any(|file| file.path == path);
        let severity = if is_needed { Severity::Error } else { bundle.error_if_ours() };
        let message = "has a name that ggml never tries; give it the name of its CMake target";
        return Some(Rule::Backend.at(severity, path, message));
    } else if binary.kind == Kind::Program || binary.refuses_dlopen {
        "cannot be opened at run time, so ggml skips it; link it as a module, without -z nodlopen"
            .to_owned()
    } else if !binary.exports_function(ENTRY_POINT) {
        format!("does not export {ENTRY_POINT}, so ggml skips it; build it with GGML_BACKEND_DL=ON")
    } else if name != family && !binary.exports_function(SCORE) {
        format!(
            "is named as a variant but does not export {SCORE}, so ggml skips it; name it ggml-{family}"
        )
    } else {
        return None;
    };
    Some(Rule::Backend.error(path, message))
}

/// A newer ggml may try more names, and then holds each as a C string.
fn is_tried(bundle: &Bundle<'_>, load: &Load<'_>, family: &str) -> bool {
    let images = load.process.images.iter();
    let registries = images.filter(|image| image.binary.exports_function("ggml_backend_load_all"));
    let mut registries = registries.map(|image| bundle.contents.file(image.path, image.binary));
    TRIED.contains(&family) || registries.any(|file| file.contains(format!("\0{family}\0")))
}

fn never_opened(bundle: &Bundle<'_>) -> Vec<Remark> {
    let has_plugins = |program| {
        bundle.loads.iter().any(|load| load.program() == program && load.plugin.is_some())
    };
    let starts = bundle.loads.iter().filter(|load| {
        load.plugin.is_none()
            && bundle.products.contains(&load.program())
            && has_plugins(load.program())
    });
    let verdicts: Vec<_> =
        starts.map(|load| (load.program(), why_not_opened(bundle, load))).collect();
    // Another project may ship small tools that need no backend.
    if bundle.is_discovered() && verdicts.iter().any(|(_, reason)| reason.is_none()) {
        return Vec::new();
    }
    let error = |(program, reason): (&str, Option<&str>)| {
        let message = format!("never opens the plugins beside it: {}", reason?);
        Some(Rule::Backend.error(program, message))
    };
    verdicts.into_iter().filter_map(error).collect()
}

fn why_not_opened(bundle: &Bundle<'_>, start: &Load<'_>) -> Option<&'static str> {
    let files =
        || start.images().iter().map(|image| bundle.contents.file(image.path, image.binary));
    let program = start.images()[0].binary;
    let imports =
        files().flat_map(|file| file.binary.symbols.iter().flat_map(|symbols| &symbols.imports));
    if program.kind == Kind::Library {
        // Its binding can call ggml itself.
        None
    } else if program.os == Os::Linux && program.interpreter.is_none() {
        Some("it is linked statically; link it dynamically, or link the backends in")
    } else if files().skip(1).any(|file| file.binary.exports_function("ggml_backend_load_all")) {
        let is_called = imports
            .map(|import| import.name.trim_start_matches('_'))
            .any(|name| name.starts_with(LOADER));
        (!is_called)
            .then_some("nothing calls ggml_backend_load_all; build with GGML_BACKEND_DL=OFF")
    } else {
        // ggml's assertions name its source files, and its loader names the entry point.
        let lacks_loader = files().any(|file| file.contains("ggml-backend.cpp"))
            && !files().any(|file| file.contains(ENTRY_POINT));
        lacks_loader.then_some("its ggml has no plugin loader; build with GGML_BACKEND_DL=ON")
    }
}

fn misplaced(bundle: &Bundle<'_>) -> Vec<Remark> {
    let loaded = &bundle.loaded;
    let mut unused = bundle.plugins.clone();
    unused.retain(|path| !loaded.contains_key(path));
    match (bundle.promise.product, bundle.products.first()) {
        (Product::Library, Some(library)) if !unused.is_empty() && !bundle.is_discovered() => {
            let message = format!(
                "never loads {}: ggml looks for plugins beside the running program, and not \
                 beside a library; build with GGML_BACKEND_DL=OFF",
                some_of(&unused)
            );
            vec![Rule::Backend.error(library, message)]
        }
        (Product::Programs, Some(_)) => {
            unused.retain(|path| {
                bundle.products.iter().all(|program| folder_of(program) != folder_of(path))
            });
            let message =
                "is never loaded, as ggml looks for plugins only beside the program; move it there";
            unused.iter().map(|path| Rule::Backend.error(path, message)).collect()
        }
        _ => Vec::new(),
    }
}
