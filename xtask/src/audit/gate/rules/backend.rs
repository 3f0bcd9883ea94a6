//! A bundle that is labelled with a GPU backend and does not hold it.

use std::collections::BTreeMap;

use memchr::memmem;

use super::{Bundle, Remark, Rule, some_of};
use crate::audit::gate::bundle::plugin_name;
use crate::audit::loader::{self, folder_of};
use crate::binary::Binary;
use crate::model::{Backend, Product};

/// SPIR-V's magic number, and the low byte of its version.
const SPIRV_START: &[u8] = &[0x03, 0x02, 0x23, 0x07, 0x00];

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let backend = bundle.promise.backend;
    let mut remarks = misplaced_plugins(bundle);
    if backend == Backend::Cpu {
        return remarks;
    }
    let files = files(bundle);
    for &product in &bundle.products {
        let loads = bundle.loads.iter().filter(|load| load.program() == product);
        if !loads.flat_map(|load| load.images()).any(|image| files.contains_key(image.path)) {
            let switches: Vec<String> =
                backend.switches().iter().map(|it| format!("{it}=ON")).collect();
            let (target, evidence) = (backend.ggml_target(), evidence(backend));
            let message = format!(
                "has no {backend} backend: it neither loads nor links a {target} that holds \
                 {evidence}, so it runs on the CPU; build with {}, and ship {target}",
                switches.join(" and "),
            );
            remarks.push(Rule::Backend.error(product, message));
        }
    }
    remarks.extend(runtime_not_lent(bundle, &files));
    remarks.extend(files.iter().filter_map(|(path, binary)| shaders(bundle, path, binary)));
    remarks
}

/// The loaded files that hold ggml's part of the promised backend: its plugin or library, or
/// whatever links it in.
///
/// Kernels alone do not show that. stable-diffusion.cpp has some of its own in the programs, and
/// they run only on a device that ggml's backend has found.
pub fn files<'a>(bundle: &Bundle<'a>) -> BTreeMap<&'a str, &'a Binary> {
    let is_ggml_shared = has_shared_ggml(bundle);
    let mut files = bundle.loaded();
    files.retain(|path, binary| {
        let could_hold_it = if is_ggml_shared {
            is_ggml_library(path)
        } else {
            !links_ggml_without_it(bundle, path, binary)
        };
        could_hold_it && !bundle.is_vendor(path) && holds_backend(bundle, path, binary)
    });
    if files.is_empty() && bundle.promise.backend == Backend::Cpu {
        files.extend(bundle.products.iter().map(|&path| (path, bundle.binaries[path])));
    }
    files
}

pub fn has_shared_ggml(bundle: &Bundle<'_>) -> bool {
    bundle.loaded().into_keys().any(is_ggml_library)
}

fn is_ggml_library(path: &str) -> bool {
    loader::stem(path).starts_with("ggml")
}

/// ggml's assertions name its source files, which shows the parts of it that were linked in.
fn links_ggml_without_it(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> bool {
    let names = |file: &[u8]| memmem::find(bundle.contents.image(path, binary), file).is_some();
    // HIP is compiled from CUDA's files.
    bundle.promise.backend.compiles_per_gpu()
        && !bundle.is_vendor(path)
        && names(b"ggml-backend.cpp")
        && !names(b"ggml-cuda.cu")
}

/// Studio lends its CUDA runtime only to a bundle in which it sees a ggml-cuda library.
fn runtime_not_lent(bundle: &Bundle<'_>, files: &BTreeMap<&str, &Binary>) -> Option<Remark> {
    let linked_in = files.keys().find(|path| !is_ggml_library(path))?;
    let message = "has the CUDA backend linked in, so Studio will not lend it the CUDA runtime; \
                   build a source that has plugins, or set runtime = \"bundled\"";
    (bundle.borrows_cuda_runtime()).then(|| Rule::Backend.warning(linked_in, message))
}

fn holds_backend(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> bool {
    let mut needs = binary.needs.iter().map(|need| &need.name);
    match bundle.promise.backend {
        Backend::Cpu => loader::stem(path).starts_with(Backend::Cpu.ggml_target()),
        Backend::Rocm => binary.sections.hip.is_some() || binary.kpack.is_some(),
        Backend::Cuda => binary.sections.cuda.is_some(),
        Backend::Vulkan => {
            needs.any(|name| loader::gpu_backend(name) == Some(Backend::Vulkan))
                || (loader::stem(path) == Backend::Vulkan.ggml_target()
                    && has_spirv(bundle, path, binary))
        }
        Backend::Metal => {
            binary.sections.metal.is_some() || needs.any(|name| name.contains("/Metal.framework/"))
        }
    }
}

fn evidence(backend: Backend) -> &'static str {
    match backend {
        Backend::Cpu => "ggml's CPU code",
        Backend::Rocm => "HIP kernels",
        Backend::Cuda => "CUDA kernels",
        Backend::Vulkan => "Vulkan calls or shaders",
        Backend::Metal => "Metal calls or shaders",
    }
}

fn has_spirv(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> bool {
    memmem::find(bundle.contents.image(path, binary), SPIRV_START).is_some()
}

fn shaders(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> Option<Remark> {
    match bundle.promise.backend {
        // A warning, because a stranger's build may keep its shaders compressed.
        Backend::Vulkan if !has_spirv(bundle, path, binary) => Some(Rule::Backend.warning(
            path,
            "calls Vulkan, but no SPIR-V shader shows in it; check that glslc ran in the build",
        )),
        Backend::Metal if binary.sections.metal.is_none() => {
            let beside = |name| {
                bundle.products.iter().any(|it| bundle.find_file(folder_of(it), name).is_some())
            };
            let message = "has no Metal library, embedded or as default.metallib beside the \
                           program; build with GGML_METAL_EMBED_LIBRARY=ON";
            (!beside("default.metallib") && !beside("ggml-metal.metal"))
                .then(|| Rule::Backend.error(path, message))
        }
        _ => None,
    }
}

fn misplaced_plugins(bundle: &Bundle<'_>) -> Vec<Remark> {
    let loaded = bundle.loaded();
    let mut unused: Vec<&str> = bundle.native().map(|(path, _)| path).collect();
    unused.retain(|path| plugin_name(path).is_some() && !loaded.contains_key(path));
    match (bundle.promise.product, bundle.products.first()) {
        (Product::Library, Some(library)) if !unused.is_empty() => {
            let message = format!(
                "never loads {}: ggml looks for plugins beside the running program, and not \
                 beside a library; build with GGML_BACKEND_DL=OFF",
                some_of(&unused)
            );
            vec![Rule::Backend.error(library, message)]
        }
        (Product::Programs, Some(_)) => {
            unused.retain(|path| bundle.products.iter().all(|it| folder_of(it) != folder_of(path)));
            let message =
                "is never loaded, as ggml looks for plugins only beside the program; move it there";
            unused.iter().map(|path| Rule::Backend.error(path, message)).collect()
        }
        _ => Vec::new(),
    }
}
