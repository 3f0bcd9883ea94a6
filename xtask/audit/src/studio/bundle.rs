//! What Studio expects of the bundle that it has picked.

use std::time::Duration;

use crate::model::tree::{folder_of, library_stem};
use crate::model::{ArchiveFormat, Backend, Os, Product, Promise, Runtime};

/// Studio deletes a program that has not answered `--help` by then.
pub const HELP_LIMIT: Duration = Duration::from_secs(10);
/// The newest Studio ignores a larger manifest.
pub const LARGEST_MANIFEST: usize = 4 << 20;

/// Windows' limit, unless both the system and the program have opted out of it.
pub const LONGEST_WINDOWS_PATH: usize = 259;
/// Where Studio unpacks a zip on Windows. `{}` is the user's name.
pub const WINDOWS_FOLDER: &str = r"C:\Users\{}\.unsloth\stable-diffusion.cpp\";
/// The longest name that Windows gives an account.
pub const LONGEST_USER_NAME: usize = 20;

/// How long the name of a user's folder may be, for this path of a zip to fit below it.
pub fn room_for_user_name(path_in_zip: &str) -> usize {
    let length = WINDOWS_FOLDER.len() - "{}".len() + path_in_zip.encode_utf16().count();
    LONGEST_WINDOWS_PATH.saturating_sub(length)
}

/// Whether a stranger's zip or folder of this name may be meant for Studio.
pub fn could_take(name: &str) -> bool {
    ArchiveFormat::of_name(name) == ArchiveFormat::Zip && !name.ends_with(".whl")
}

pub fn looks_for_programs_at(path_in_zip: &str) -> bool {
    let folders: Vec<&str> = folder_of(path_in_zip).split('/').collect();
    matches!(folders[..], [_] | [_, "bin"] | ["build", "bin", "Release"])
}

/// Whether these are programs that leave the CUDA runtime to Studio, which has one for llama.cpp.
pub fn borrows_runtime(promise: &Promise) -> bool {
    let &Promise { product, backend, runtime, .. } = promise;
    promise.project.studio
        && (product, backend, runtime) == (Product::Programs, Backend::Cuda, Runtime::Host)
}

/// Whether a library is part of that runtime.
pub fn lends(library: &str) -> bool {
    ["cudart", "cublas"].iter().any(|start| library_stem(library).starts_with(start))
}

/// What a user of Studio must know before expecting to get this asset.
pub fn caveat(promise: &Promise) -> Option<&'static str> {
    match (promise.backend, promise.os) {
        _ if !promise.project.studio || promise.product != Product::Programs => None,
        (Backend::Rocm, Os::Linux) => Some(
            "The newest Studio installs the Linux ROCm download only where ROCm 7 is installed too, \
             and the Vulkan one elsewhere.",
        ),
        (Backend::Rocm, _) => Some(
            "The newest Studio installs the Windows ROCm download only where hipblas.dll is installed \
             too, or UNSLOTH_SD_CPP_WINDOWS_ROCM=1 is set, and the Vulkan one elsewhere.",
        ),
        _ => borrows_runtime(promise)
            .then_some("Studio supplies the CUDA runtime from version 2026.10.9 on."),
    }
}
