//! Windows legs, cross-compiled with MinGW or with clang in the manner of MSVC.

use std::process::Command;

use xtask::formats::Receipt;
use xtask::host::files;

use super::workbench::Workbench;
use crate::harness::cuda_site::serve_cuda;
use crate::harness::fixture::{PATH, listing};
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

#[test]
fn the_compilers_runtime_is_bundled_with_its_licence() {
    let project = Project::with_source();
    project.append(
        "source/examples/main.cpp",
        "#include <string>\nstd::string needs_the_runtime(99, 'x');",
    );
    project
        .build(&["windows-x64-cpu"])
        .exits(0)
        .says("cross-compiled with MinGW")
        .never_says("no licence text");
    let files = listing(&project.unpacked());
    for file in [
        "sd-cli.exe",
        "ggml-cpu-x64.dll",
        "libstdc++-6.dll",
        "libgcc_s_seh-1.dll",
        "libwinpthread-1.dll",
    ] {
        assert!(files.contains(&file.to_owned()), "{file} is not in {files:?}");
    }
}

/// MinGW exports everything from a DLL that marks nothing, and so would hide this.
#[test]
fn the_tiny_projects_plugins_export_their_entry_points_under_msvcs_rules() {
    let bench = Workbench(Project::with_source());
    let configure = "-S source -B out -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Windows \
        -DCMAKE_C_COMPILER=clang-cl -DCMAKE_CXX_COMPILER=clang-cl -DCMAKE_LINKER=lld-link \
        -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_C_STANDARD_LIBRARIES= \
        -DCMAKE_MODULE_LINKER_FLAGS_INIT=/nodefaultlib -DGGML_BACKEND_DL=ON";
    // Debian has clang-cl and the tools that it needs only in LLVM's own folder.
    let llvm = which::which("clang").unwrap().canonicalize().unwrap().with_file_name("");
    let path = format!("{}:{}", PATH.display(), llvm.display());
    bench.append(
        "source/ggml/CMakeLists.txt",
        "target_link_options(ggml-cpu PRIVATE /noentry /manifest:no)",
    );
    for line in [configure, "--build out --target ggml-cpu"] {
        let mut cmake = Command::new("cmake");
        Run::of(cmake.args(line.split(' ')).env("PATH", &path).current_dir(bench.path("")))
            .exits(0);
    }
    let exports = bench.tool("llvm-readobj --coff-exports out/bin/ggml-cpu.dll");
    assert!(exports.contains("ggml_backend_init") && exports.contains("ggml_backend_score"));
}

#[test]
fn a_cudart_that_is_linked_in_brings_its_licence_and_needs_the_driver() {
    let (bench, mirror) = (Workbench(Project::with_source()), Mirror::start());
    bench.edit("targets.toml", "12.8.1", "13.3.0");
    mirror.serve_toolchain(&bench, "cuda12");
    bench.edit(
        "targets.toml",
        "\"sm_70\", \"nvidia\"]\nruntime = \"host\"\n\n",
        "\"sm_89\"]\nruntime = \"host\"\n\n",
    );
    bench.keep_legs(&["windows-x64-cuda12"]);
    serve_cuda(&mirror, "13.3.0", None);

    // MinGW cannot drive nvcc, so the plugin gets real kernels as data, and imports nothing.
    bench.tool("nvcc -arch=sm_89 -fatbin -o source/ggml/kernels source/ggml/kernel.cu");
    bench.write(
        "source/ggml/kernel.c",
        r#"__asm__(".section .nv_fatb,\"dr\"\n.incbin \"kernels\"\n.text");"#,
    );
    let text = bench.read("source/ggml/CMakeLists.txt");
    let block = text.split_once("if(GGML_CUDA)").unwrap().1.split_once("endif()").unwrap().0;
    let stand_in = "
        get_cmake_property(names CACHE_VARIABLES)
        list(FILTER names INCLUDE REGEX CUDA)
        foreach(name ${names})
          set(unused ${${name}})
        endforeach()
        add_backend(ggml-cuda kernel.c)
        target_include_directories(ggml-cuda PRIVATE .)\n";
    bench.edit("source/ggml/CMakeLists.txt", block, stand_in);

    bench.build(&["windows-x64-cuda12"]).exits(0).never_says("no licence text");
    let receipt: Receipt = files::read_json(&Receipt::path_beside(&bench.asset())).unwrap();
    assert_eq!(receipt.bundle.host_supplies, ["nvcuda.dll"]);
    let licence = bench.unpacked().join("licenses/cuda_cudart/LICENSE");
    assert_eq!(files::read_text(&licence).unwrap(), "cuda_cudart");
}
