//! Points CMake at ROCm's compiler and libraries.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_audit::backend::rocm::LINUX_COMGR;
use xshell::{Shell, cmd};

use crate::backend::SdkPaths;
use crate::host::process;
use crate::model::{Invocation, Os, Product, Promise, Version};

/// A distribution keeps clang outside the SDK's root. TheRock has it in `lib/llvm/bin`.
pub fn clang_folder(root: &Path, hipconfig: &Path) -> Result<Option<PathBuf>> {
    if root.join("lib/llvm/bin").is_dir() {
        return Ok(None);
    }
    let shell = Shell::new()?;
    Ok(Some(process::read(cmd!(shell, "{hipconfig} --hipclangpath"))?.into()))
}

pub fn configure(invocation: &mut Invocation, promise: &Promise, sdk: &SdkPaths<'_>) {
    let os = promise.os;
    let root = sdk.root;
    let folder = sdk.compiler_folder.map_or(format!("{root}/lib/llvm/bin"), str::to_owned);
    let compiler = |name| format!("{folder}/{}", os.executable(name));
    invocation.export("HIP_PATH", root);
    invocation.export("HIP_PLATFORM", "amd");
    invocation.export("CMAKE_PREFIX_PATH", root);
    // With ROCM_PATH set, a distribution's clang no longer finds its own device libraries.
    if sdk.compiler_folder.is_none() {
        invocation.export("ROCM_PATH", root);
    }
    if os == Os::Windows {
        // CMake has no HIP language there, so ggml compiles the kernels as C++.
        invocation.define("CMAKE_C_COMPILER", compiler("clang"));
        invocation.define("CMAKE_CXX_COMPILER", compiler("clang++"));
        let llvm = folder.trim_end_matches("/bin");
        invocation.export("LLVM_PATH", llvm);
        invocation.export("HIP_DEVICE_LIB_PATH", format!("{llvm}/amdgcn/bitcode"));
    } else {
        invocation.define("CMAKE_HIP_COMPILER", compiler("clang++"));
    }
    if promise.product == Product::Library {
        link_comgr(invocation, os, sdk);
    }
}

/// HIP opens comgr by name, and finds no device without it. That search depends on the running
/// program. So a library links comgr, which is then loaded before HIP asks for it.
fn link_comgr(invocation: &mut Invocation, os: Os, sdk: &SdkPaths<'_>) {
    // The linker drops a library that nothing calls, unless it is told to keep it.
    let more = if os == Os::Windows {
        let keep = if sdk.mingw { "--undefined=" } else { "/include:" };
        let root = sdk.root;
        let is_versioned =
            sdk.version.and_then(Version::release_of) == Some(Version::new(&[7, 13]));
        let comgr = if is_versioned { "amd_comgr0713" } else { "amd_comgr" };
        format!("-Wl,{keep}amd_comgr_get_version \"{root}/lib/{comgr}.lib\"")
    } else if sdk.compiler_folder.is_some() {
        format!("-Wl,--push-state,--no-as-needed,-l:{LINUX_COMGR},--pop-state")
    } else {
        // Unlike a distribution's libraries, TheRock's have search paths of their own.
        return;
    };
    // This serves whichever language CMake links in, which is not always HIP.
    let flags = invocation.cache.entry("CMAKE_SHARED_LINKER_FLAGS_INIT".into()).or_default();
    *flags = format!("{flags} {more}").trim_start().to_owned();
}
