//! A source that does not do as it was told is stopped before anything is compiled.

use crate::harness::Project;
use crate::harness::fixture::host_leg;

#[track_caller]
fn stopped(change: impl FnOnce(&Project), message: &str) {
    let project = Project::with_source();
    change(&project);
    project.build(&[]).exits(1).says(message).says("build.log").never_says("Compiling");
}

#[test]
fn an_ignored_flag() {
    stopped(|it| it.add_to_leg(&host_leg(), "defines.SD_WEPB = true"), "SD_WEPB was ignored");
}

#[test]
fn an_overridden_flag() {
    let line = "set(GGML_NATIVE ON CACHE BOOL \"\" FORCE)";
    stopped(|it| it.append("source/CMakeLists.txt", line), "GGML_NATIVE is \"ON\", not \"OFF\"");
}

#[test]
fn another_build_type() {
    stopped(
        |it| it.append("source/CMakeLists.txt", "set(CMAKE_BUILD_TYPE Debug)"),
        "\"Debug\", not Release",
    );
}

#[test]
fn a_missing_program() {
    stopped(
        |it| it.edit("source/CMakeLists.txt", " sd-server", ""),
        "there is no target sd-server",
    );
}

#[test]
fn a_backend_that_nobody_asked_for() {
    stopped(
        |it| it.append("source/ggml/CMakeLists.txt", "add_backend(ggml-vulkan)"),
        "turned on vulkan",
    );
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_shader_compiler_that_lacks_a_required_extension() {
    let probes = [
        "GL_NV_cooperative_matrix2 not supported by glslc",
        "sd.cpp Vulkan: GL_EXT_integer_dot_product unavailable in glslc",
        "GL_EXT_bfloat16 not supported by glslc",
        "GL_KHR_cooperative_matrix supported by glslc",
    ];
    let project = Project::shipped().and_source();
    project.edit("targets.toml", "toolchain = \"vulkan\"\n", "");
    project.append("source/ggml/CMakeLists.txt", "add_backend(ggml-vulkan)\n");
    for probe in probes {
        project.append("source/CMakeLists.txt", &format!("message(STATUS \"{probe}\")\n"));
    }
    project
        .build(&["linux-x64-vulkan"])
        .exits(1)
        .says("- glslc lacks GL_NV_cooperative_matrix2")
        .says("- glslc lacks GL_EXT_integer_dot_product")
        .never_says("lacks GL_EXT_bfloat16")
        .never_says("lacks GL_KHR")
        .never_says("Compiling");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_backend_that_would_not_be_compiled_or_used() {
    let project = Project::with_source();
    project.edit("targets.toml", "toolchain = \"vulkan\"\n", "");
    let build = || project.build(&["linux-x64-vulkan"]).exits(1);
    build().says("there is no target ggml-vulkan").never_says("Compiling");

    project.append("source/ggml/CMakeLists.txt", "add_backend(ggml-vulkan)");
    build().says("has no vulkan backend").says("failed the gate");
    assert!(project.assets().is_empty());

    project.add_to_leg("linux-x64-vulkan", "defines.GGML_BACKEND_DL = false");
    build().says("without GGML_USE_VULKAN").never_says("Compiling");
}
