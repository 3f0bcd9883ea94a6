//! A source of today's shape through the shipped legs: with kernels in the library, CUTLASS,
//! cuDNN and the mirror's patches.

use serde_json::{Value, json};
use xtask::audit::gate::Rule;
use xtask::formats::Receipt;
use xtask::host::{digest, files};
use xtask::model::{Os, Severity};

use super::cuda::toolkit;
use super::studio;
use super::therock::TheRock;
use super::workbench::{MACHO, Workbench, calling, defining};
use crate::fake_github::FakeGitHub;
use crate::harness::mirror::Mirror;
use crate::harness::today::{MIRROR, Today};
use crate::harness::{Project, Run};

#[test]
fn the_mirror_goes_from_its_repository_to_studio() {
    let (today, github) = (Today::new(), FakeGitHub::start());
    today.project.keep_legs(&["linux-x64-cpu"]);
    let source = today.prepared();
    let run = |arguments: &[&str]| {
        Run::of(github.connect(&mut today.command(arguments))).exits(0).never_says("warning")
    };
    run(&["build-leg", "--source", source["path"].as_str().unwrap(), "--release"]);
    run(&["assemble", "dist"]);
    run(&["publish", "dist"]);
    studio::install_and_start(&today.project, &github, MIRROR, source["tag"].as_str().unwrap());
    let notes = today.project.read("dist/release-notes.md");
    assert!(notes.contains("- the mirror's patches to ggml. In Linux"), "{notes}");
    assert!(today.project.read("dist/sd-prebuilt-sbom.cdx.json").contains("json.hpp"));
}

#[test]
fn a_bundle_without_the_patches_that_its_source_carries_fails() {
    let project = Project::shipped().and_source();
    project.bring_source_up_to_date();
    project.edit("targets.toml", "patch_series =", "# patch_series =");
    project.build(&[]).exits(1).says("nothing applies").says("lacks \"ggml_rope_pe_permute\"");
}

/// Stand-ins for the three downloads, packed as their makers pack them.
fn serve_headers(bench: &Workbench) -> Mirror {
    let mirror = Mirror::start();
    let control = "Package: cudnn\nVersion: 9\nArchitecture: all\nMaintainer: -\nDescription: -\n";
    let frontend = "#include <cudnn.h>\n#include <nvrtc.h>\n";
    let contents = [
        ("deb/DEBIAN/control", control),
        ("deb/usr/include/x86_64-linux-gnu/cudnn_v9.h", ""),
        ("deb/usr/share/doc/cudnn/copyright", "The terms of cuDNN."),
        ("frontend/include/cudnn_frontend.h", frontend),
        ("frontend/LICENSE.txt", "SPDX-License-Identifier: MIT"),
        ("nvrtc/include/nvrtc.h", ""),
        ("nvrtc/LICENSE", "The terms of NVRTC."),
    ];
    contents.iter().for_each(|(path, text)| bench.write(path, text));
    bench.tool("dpkg-deb -Zxz --build deb cudnn.deb");
    bench.tool("tar czf frontend.tar.gz frontend");
    bench.tool("tar cJf nvrtc.tar.xz nvrtc");
    let archives = [
        ("cudnn", "cudnn.deb"),
        ("cudnn-frontend", "frontend.tar.gz"),
        ("nvrtc13", "nvrtc.tar.xz"),
    ];
    for (name, file) in archives {
        let text = bench.read("targets.toml");
        let (_, entry) = text.split_once(&format!("[downloads.{name}]\n")).unwrap();
        let pinned = entry.split_once("version =").unwrap().0;
        let sha256 = digest::sha256(&bench.bytes(file));
        let local = format!("url = '{}/{file}'\nsha256 = '{sha256}'\n", mirror.url());
        bench.edit("targets.toml", pinned, &local);
        mirror.add(file, bench.bytes(file));
    }
    mirror
}

#[test]
fn cuda_gets_its_headers_starts_against_the_stub_and_needs_ggmls_backend() {
    let bench = Workbench(Workbench::shipped().0.and_source());
    bench.bring_source_up_to_date();
    let _mirror = serve_headers(&bench);
    let sdk = toolkit();
    let sdk = sdk.to_str().unwrap();
    let arguments = ["linux-x64-cuda13", "--gfx", "75,89", "--sdk", sdk];
    bench
        .build(&arguments)
        .exits(0)
        .says("feature: INT8 on NVIDIA GPUs; works on sm_75, sm_89")
        .says("feature: CUTLASS attention; works on sm_89; not on sm_75")
        .says("feature: cuDNN attention, where the host has cuDNN 9; works on sm_89; not on sm_75")
        .says("has no libcuda.so.1, libcudart.so.13, so the SDK's stub or copy was used")
        .never_says("not checked: loading");

    let receipt: Receipt = files::read_json(&Receipt::path_beside(&bench.asset())).unwrap();
    let components = &receipt.bundle.components;
    for (name, licence) in [
        ("cutlass", Some("BSD-3-Clause")),
        ("sageattention", Some("Apache-2.0")),
        ("cudnn-frontend", Some("MIT")),
        ("cudnn", None),
        ("cuda-headers", None),
    ] {
        let component = components.iter().find(|it| it.name == name).expect(name);
        assert_eq!(component.licence.as_deref(), licence);
        assert!(!component.licence_files.is_empty(), "{name}");
    }

    std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
    bench.judge("gate bundle --run").passes_clean().leaves_unchecked("loading sd-cli");
    bench.edit("bundle/sd-bundle.json", "\"tag\": \"trial-1\"", "\"tag\": \"other\"");
    bench
        .judge(&format!("gate bundle --run --sdk {sdk}"))
        .fails(Rule::Run, "answers --version with");
    bench.remove("bundle/libggml-cuda.so");
    bench.remove("bundle/sd-bundle.json");
    bench.gate("linux-x64-cuda13 --gfx sm_89").fails(Rule::Backend, "has no cuda backend");

    bench.add_to_leg("linux-x64-cuda13", "defines.SD_CUDA_CUTLASS_PATH = ''");
    bench.build(&arguments).exits(1).says("although its source has CUTLASS attention");
}

#[test]
fn the_notes_are_true_of_int8_on_hip_where_it_is_absent_or_compiled_in() {
    let therock = TheRock::serve(Os::Linux);
    let bench = &therock.bench;
    bench.keep_legs(&["linux-x64-rocm"]);
    bench.run(&["lock"]).exits(0);
    let release = || {
        therock.build().exits(0);
        bench.run(&["assemble", "dist"]).exits(0);
        let manifest: Value =
            files::read_json(&bench.path("dist/sd-prebuilt-manifest.json")).unwrap();
        (manifest["assets"][0].clone(), bench.read("dist/release-notes.md"))
    };
    assert!(!release().1.contains("INT8"));

    bench.bring_source_up_to_date();
    for key in ["pins_file =", "patch_series ="] {
        bench.edit("targets.toml", &format!("# {key}"), key);
    }
    let (asset, notes) = release();
    let int8 = json!({
        "name": "INT8 on AMD GPUs", "works_on": ["gfx1150", "gfx1200"], "not_on": ["gfx1030"],
    });
    assert_eq!(asset["features"][1], int8);
    assert_eq!(asset["cpu_fallbacks"], json!(["on gfx1030, INT8 models run on the CPU"]));
    assert!(
        notes.contains("INT8 on AMD GPUs; works on gfx1150, gfx1200; not on gfx1030"),
        "{notes}"
    );

    std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
    bench.remove("bundle/libggml-hip.so");
    bench.judge("gate bundle").has(Severity::Error, Rule::Backend, "has no rocm backend");

    bench.edit("source/src/core/cuda/int8.cu", "\"hip\"", "\"none\"");
    therock.build().exits(1).says("lacks \"sd.linear_i8.hip.v1\"");
}

#[test]
fn objective_cpp_is_cached_and_does_not_embed_the_build_folder() {
    let project = Project::with_source();
    project.add_to_leg(
        "linux-x64-cpu",
        "defines = { CMAKE_OBJCXX_COMPILER = '/usr/bin/clang++', CMAKE_OBJCXX_FLAGS = '-DWORD=\\\"own\\\"' }",
    );
    project.write("source/src/int8.mm", "const char* place() { return WORD \" \" __FILE__; }");
    project.append(
        "source/CMakeLists.txt",
        "enable_language(OBJCXX)\ntarget_sources(stable-diffusion PRIVATE src/int8.mm)",
    );
    project.build(&[]).exits(0);
    assert!(project.program_has("own ../src/src/int8.mm"));
    assert!(project.read("target/sd/legs/linux-x64-cpu/ccache.log").contains("int8.mm"));
}

/// CMake links a static ggml's frameworks to the programs too, although only the library calls them.
#[test]
fn metal_and_its_int8_are_found_in_the_shared_library() {
    const METAL: &str = "/System/Library/Frameworks/Metal.framework/Versions/A/Metal";
    let bench = Workbench::shipped();
    let binder = "int binder(void) __asm__(\"dyld_stub_binder\"); int binder(void) { return 0; }";
    bench.library("sdk/libSystem.dylib", binder, "-Wl,-install_name,/usr/lib/libSystem.B.dylib");
    bench.library("sdk/metal.dylib", &defining("f"), &format!("-Wl,-install_name,{METAL}"));
    let code = r#"__attribute__((section("__DATA,__ggml_metallib"))) char shaders[] = "kernel";
                  const char* work(void) { return "sd.linear_i8.metal.v1"; }"#;
    let system = "sdk/libSystem.dylib sdk/metal.dylib";
    bench.library("bundle/libstable-diffusion.dylib", code, system);
    let link = format!("{system} bundle/libstable-diffusion.dylib -Wl,-rpath,@loader_path");
    bench.programs(MACHO, &calling("work"), &link);
    let gate = bench.run(&["gate", "bundle", "--leg", "macos-arm64-metal"]);
    gate.exits(0).says("feature: INT8 on Apple GPUs");
}
