//! Apple's GPUs. Xcode has all that the build needs, and macOS all that the bundle needs.

use std::collections::BTreeSet;

use super::{DataFiles, Description, Devices, Evidence, Ggml, Libraries, Shipped, ShippedFile};
use crate::host::text::some_of;
use crate::model::tree::{file_name, folder_of, join};
use crate::model::{Arch, Backend, Os};
use crate::report::{Remark, Rule};

pub const DESCRIPTION: Description = Description {
    backend: Backend::Metal,
    systems: &[Os::Macos],
    name_words: &["metal"],
    ggml: Ggml {
        switch: Some("GGML_METAL"),
        target: "ggml-metal",
        define: Some("GGML_USE_METAL"),
        source_file: None,
    },
    evidence: Evidence { name: "Metal calls or shaders", is_in, check: check_shaders },
    libraries: Libraries::NONE,
    // `check_shaders` follows them from the file that holds the backend.
    data_files: Some(DataFiles { is_one: is_shader_file, check: |_| Vec::new() }),
    devices: Devices {
        kind: "Apple",
        names: &["MTL", "Metal"],
        hidden_by: Some(("GGML_METAL_DEVICES", "0")),
        ..Devices::NONE
    },
    targets: None,
};

fn is_in(ShippedFile { binary, .. }: &ShippedFile<'_>) -> bool {
    binary.sections.metal.is_some()
        || binary.needs.iter().any(|need| need.name.contains("/Metal.framework/"))
}

fn is_shader_file(path: &str, _start: &[u8]) -> bool {
    let is_from_ggml = file_name(path).starts_with("ggml") || path.contains("kernels/");
    path.ends_with(".metal") || path.ends_with(".metallib") || is_from_ggml && path.ends_with(".h")
}

/// The first bytes of a compiled library.
const LIBRARY_MAGIC: &[u8] = b"MTLB";
/// ggml's build puts `ggml-common.h` in the place of this word when it embeds the source.
const PLACEHOLDER: &str = "__embed_ggml-common.h__";
const EMBED: &str = "build with GGML_METAL_EMBED_LIBRARY=ON";

/// ggml uses an embedded library, else a compiled one beside the program, else the source there.
fn check_shaders(bundle: &Shipped<'_>, file: &ShippedFile<'_>) -> Option<Remark> {
    if file.binary.sections.metal.is_some() || file.binary.exports("_ggml_metallib_start") {
        let library = &file.image[file.binary.sections.metal.clone().unwrap_or_default()];
        let fault = embedded_fault(library).map(|fault| Rule::Backend.error(file.path, fault));
        return fault.or_else(|| tensor_kernels(file));
    }
    let folders = BTreeSet::from_iter(bundle.products.iter().map(|path| folder_of(path)));
    if let Some(path) =
        folders.iter().find_map(|folder| bundle.find_file(folder, "default.metallib"))
    {
        let message = format!("is no compiled Metal library; ship the built one, or {EMBED}");
        return (!bundle.read(path).starts_with(LIBRARY_MAGIC))
            .then(|| Rule::Backend.error(path, message));
    }
    let sources: Vec<&str> = folders.iter().flat_map(|folder| sources_in(bundle, folder)).collect();
    if sources.is_empty() {
        let message = format!(
            "has no Metal library, embedded or as default.metallib beside the program; {EMBED}"
        );
        return Some(Rule::Backend.error(file.path, message));
    }
    source_fault(bundle, sources)
}

/// Metal takes its language version from the SDK that a file was linked with, unless the file's code
/// sets a version.
fn tensor_kernels(file: &ShippedFile<'_>) -> Option<Remark> {
    let sdk = file.binary.sdk.as_ref().filter(|sdk| sdk.major() < 26)?;
    let message = format!(
        "has Metal source with tensor kernels, which an M5 cannot compile because the file was linked \
         with the SDK of macOS {sdk} and sets no language version; build with Xcode 26"
    );
    let is_affected = file.binary.runs_on(Os::Macos, Arch::Arm64)
        && file.contains("<metal_tensor>")
        && !file.contains("setLanguageVersion:");
    is_affected.then(|| Rule::Backend.warning(file.path, message))
}

fn embedded_fault(library: &[u8]) -> Option<String> {
    if is_blank(library) {
        return Some("has an empty embedded Metal library; build again in a clean folder".into());
    } else if library.starts_with(LIBRARY_MAGIC) {
        return None;
    }
    let source = String::from_utf8_lossy(library);
    // Sound source keeps an include in the branch for builds that do not embed it.
    let mut missing: Vec<&str> = includes(&source)
        .filter(|include| !include.is_conditional)
        .map(|include| include.name)
        .collect();
    if memchr::memmem::find(library, PLACEHOLDER.as_bytes()).is_some() {
        missing.push("ggml-common.h");
    }
    (!missing.is_empty()).then(|| {
        format!(
            "has embedded Metal source that lacks {}, so it does not compile; have the build paste in every header",
            some_of(&missing)
        )
    })
}

/// Older versions of ggml have one source file, and newer ones a folder of them.
fn sources_in<'a>(bundle: &Shipped<'a>, folder: &str) -> Vec<&'a str> {
    let kernels = join(folder, "kernels");
    let paths = bundle.tree.files().map(|(path, _)| path);
    let split = paths.filter(|path| path.ends_with(".metal") && folder_of(path) == kernels);
    split.chain(bundle.find_file(folder, "ggml-metal.metal")).collect()
}

/// Follows each include, which may lie beside the file or one folder up.
fn source_fault<'a>(bundle: &Shipped<'a>, mut pending: Vec<&'a str>) -> Option<Remark> {
    let mut seen = BTreeSet::from_iter(pending.clone());
    while let Some(path) = pending.pop() {
        if bundle.tree.size(path) == Some(0) {
            return Some(
                Rule::Backend
                    .error(path, format!("is empty Metal source; ship ggml's, or {EMBED}")),
            );
        }
        let source = String::from_utf8_lossy(bundle.read(path));
        let folder = folder_of(path);
        let above = folder.ends_with("kernels").then(|| folder_of(folder));
        let mut missing = Vec::new();
        for Include { name, .. } in includes(&source) {
            match [folder]
                .into_iter()
                .chain(above)
                .find_map(|folder| bundle.find_file(folder, name))
            {
                Some(header) if seen.insert(header) => pending.push(header),
                Some(_) => {}
                None => missing.push(name),
            }
        }
        if !missing.is_empty() {
            let missing = some_of(&missing);
            let message =
                format!("includes {missing}, which is not beside it; ship that, or {EMBED}");
            return Some(Rule::Backend.error(path, message));
        }
    }
    None
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace())
}

/// An `#include "name"` line. Those in angle brackets are the system's.
struct Include<'a> {
    name: &'a str,
    /// Whether it lies inside an `#if`.
    is_conditional: bool,
}

fn includes(source: &str) -> impl Iterator<Item = Include<'_>> {
    let directives = source.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    let mut depth = 0_usize;
    directives.map(str::trim_start).filter_map(move |directive| {
        if directive.starts_with("if") {
            depth += 1;
        } else if directive.starts_with("endif") {
            depth = depth.saturating_sub(1);
        }
        let quoted = directive.strip_prefix("include")?.trim_start().strip_prefix('"')?;
        Some(Include { name: quoted.split_once('"')?.0, is_conditional: depth > 0 })
    })
}
