//! Builds with LunarG's Vulkan SDK, or with the distribution's packages.

mod install;

use std::collections::BTreeSet;

use super::{Installer, SdkKind, SdkPaths};
use crate::model::{Invocation, Os, Promise};

pub const SDK: SdkKind = SdkKind {
    title: "Vulkan SDK",
    program: "glslc",
    parts_of_program: &[],
    compiler_folder: |_, _| Ok(None),
    configure,
    cache_entries: &["Vulkan_GLSLC_EXECUTABLE", "Vulkan_INCLUDE_DIR"],
    installer: Some(Installer {
        index: |_| "https://sdk.lunarg.com/sdk",
        packages: install::packages,
        sdk: install::sdk,
        oldest_python: None,
    }),
    packages: Some(["glslc libvulkan-dev spirv-headers", "shaderc", "KhronosGroup.VulkanSDK"]),
    nested_build: Some(
        "ggml/src/ggml-vulkan/vulkan-shaders-gen-prefix/src/vulkan-shaders-gen-build",
    ),
    gpu_compiler: None,
    kernel_files: None,
};

fn configure(
    invocation: &mut Invocation,
    promise: &Promise,
    &SdkPaths { root, .. }: &SdkPaths<'_>,
) {
    invocation.export("VULKAN_SDK", root);
    // Since 1.4.350 the Linux SDK keeps its loader in a prefix of its own.
    let prefixes = match promise.os {
        Os::Linux => format!("{root}:{root}/lib/VulkanLoader"),
        Os::Windows | Os::Macos => root.to_owned(),
    };
    invocation.export("CMAKE_PREFIX_PATH", prefixes);
}

/// ggml and stable-diffusion.cpp each try GLSL extensions on glslc, and go on without the shaders
/// of any that fails. `output` is what CMake printed.
pub fn lacking_extensions(output: &[String]) -> BTreeSet<&str> {
    const FAILURES: [&str; 2] = [" not supported by glslc", " unavailable in glslc"];
    let failed = output.iter().filter_map(|line| {
        FAILURES.iter().find_map(|failure| line.strip_suffix(failure))?.rsplit(' ').next()
    });
    failed.collect()
}
