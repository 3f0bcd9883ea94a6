//! Other people's packages: no false error on a sound one, and no pass for one that breaks its name.

use xtask::audit::gate::Rule;
use xtask::model::Severity;

use super::gpu_code::{HIP_FUNCTIONS, hip_objects, registration};
use crate::harness::Project;
use crate::workbench::*;

/// Gates the contents of `bundle` as a zip of this name.
fn packed(bench: &Workbench, name: &str) -> Verdict {
    bench.write("bundle/readme", "");
    bench.write("pack.py", "import shutil; shutil.make_archive('packed', 'zip', 'bundle')");
    bench.tool("python3 pack.py");
    bench.rename("packed.zip", name);
    bench.judge(&format!("gate {name}"))
}

#[test]
fn each_system_s_part_is_held_to_its_own_folder() {
    let bench = Workbench::new();
    bench.library("bundle/runtimes/linux-x64/native/libllama.so", "", "");
    bench.library("bundle/runtimes/linux-arm64/native/libllama.so", "", ARM);
    bench.library("bundle/runtimes/win-x64/native/llama.dll", "", "");
    bench.library("bundle/runtimes/osx-arm64/native/libllama.dylib", "", "");
    bench.library("sdk/liblog.so", "", ARM);
    let android = "bundle/runtimes/android-arm64/native/libllama.so";
    bench.library(android, "", &format!("{ARM} sdk/liblog.so"));
    let verdict =
        packed(&bench, "Llama.1.0.nupkg").passes_clean().leaves_unchecked("android-arm64");
    assert_eq!(verdict.json["held_to"].as_array().unwrap().len(), 4);
    assert_eq!(verdict.json["held_to"][0], "linux x64 cpu; x86-64-v3 (AVX2), assumed");

    bench.library("bundle/runtimes/linux-x64/native/libllama.so", "", ARM);
    packed(&bench, "Llama.1.0.nupkg")
        .fails(Rule::Loadable, "linux-x64/native/libllama.so: is for the machine");
    packed(&bench, "llama-win-arm64.zip").fails(Rule::Loadable, "the bundle is for windows arm64");
}

#[test]
fn a_module_may_share_its_stem_with_a_library() {
    let bench = Workbench::new();
    bench.library("sdk/libgone.so", "", "");
    bench.library("bundle/libwhisper.so", "", "");
    bench.library(
        "bundle/whisper.node",
        "",
        &format!("bundle/libwhisper.so sdk/libgone.so {ORIGIN}"),
    );
    bench.judge("gate bundle").fails(Rule::Resolve, "whisper.node: needs libgone.so");
}

#[test]
fn a_linked_backend_is_no_plugin_and_no_variant() {
    let bench = Workbench::new();
    let backend = |code: &str| {
        let code = format!("{} {code}", defining("ggml_backend_cpu_reg"));
        bench.library("bundle/libggml-cpu-0786c92d.so", &code, "");
    };
    backend("");
    bench.library("bundle/libggml-cpu.so", &defining("ggml_backend_cpu_reg"), "");
    bench.library("bundle/module.abi3.so", "", &format!("bundle/libggml-cpu-0786c92d.so {ORIGIN}"));
    bench.judge("gate bundle").passes_clean();
    backend(r#"void wide(void) { __asm__("vpaddd %zmm0, %zmm1, %zmm2"); }"#);
    bench.judge("gate bundle").fails(Rule::CpuBaseline, "AVX-512");
    // A folder may be named for the processors that its files need.
    bench.tool("mv bundle avx512");
    bench.rename("avx512", "bundle/avx512");
    bench.library("bundle/other.so", "", "");
    bench.judge("gate bundle").passes_clean().leaves_unchecked("AVX-512");
}

#[test]
fn a_wheel_s_tag_is_a_promise() {
    let bench = Workbench::new();
    bench.library("bundle/pkg/module.abi3.so", &forwarding("start", "getrandom"), "");
    packed(&bench, "pkg-1-cp39-abi3-manylinux_2_28_x86_64.whl").passes_clean();
    packed(&bench, "pkg-1-cp39-abi3-manylinux2014_x86_64.whl").fails(Rule::Floor, "glibc 2.17");
    packed(&bench, "pkg-1-py3-none-any.whl").warns(Rule::Archive, "tag for every system");
    packed(&bench, "pkg-1-cp39-abi3-manylinux_2_28_i686.whl")
        .fails(Rule::Archive, "64-bit binaries");
    bench.rename("bundle/pkg/module.abi3.so", "bundle/pkg/module.cpython-311-x86_64-linux-gnu.so");
    packed(&bench, "pkg-1-cp311-cp311-linux_x86_64.whl").passes_clean();
    packed(&bench, "pkg-1-cp312-cp312-linux_x86_64.whl").fails(Rule::Archive, "only cp311");
    bench.remove("bundle/pkg");
    bench.library("bundle/pkg/libpkg.dylib", "", "");
    packed(&bench, "pkg-1-py3-none-macosx_14_0_arm64.whl").passes_clean();
    packed(&bench, "pkg-1-py3-none-macosx_14_0_universal2.whl")
        .fails(Rule::Loadable, "for macos x64");
}

#[test]
fn a_name_s_gpu_targets_are_promises() {
    let bench = Workbench::new();
    bench.library("sdk/libamdhip64.so.7", &registration(HIP_FUNCTIONS), "");
    let objects = hip_objects(&bench, ELF, &["gfx1010,gfx1011"]);
    bench.library("bundle/libllama.so", "", &format!("{objects} sdk/libamdhip64.so.7"));
    packed(&bench, "llama-gfx1010.zip").passes_clean();
    packed(&bench, "llama-gfx1030.zip").fails(Rule::GpuTarget, "no code for gfx1030");
    packed(&bench, "llama-gfx101X.zip").warns(Rule::GpuTarget, "no code for gfx1012, which");
    packed(&bench, "llama-gfx120X.zip").fails(Rule::GpuTarget, "gfx1200, gfx1201");
}

#[test]
fn our_record_is_found_inside_a_package() {
    let bench = Workbench(Project::with_source());
    bench.build(&[]).exits(0);
    let folder = "bundle/runtimes/linux-x64/native";
    bench.rename(bench.unpacked().to_str().unwrap(), folder);
    bench.write(&format!("{folder}/__init__.py"), "");
    let verdict = packed(&bench, "Sd.1.nupkg").passes_clean();
    assert!(!verdict.json["not_checked"].to_string().contains("licences"));
    packed(&bench, "sd-1-py3-none-manylinux2014_x86_64.whl").fails(Rule::Floor, "glibc 2.17");
    bench.patch(&format!("{folder}/sd-cli"), b"version %s", b"VERSION %s");
    packed(&bench, "Sd.1.nupkg").fails(Rule::Licence, "native/sd-cli: is recorded");
}

#[test]
fn what_the_gate_does_not_read_is_not_called_damaged() {
    let bench = Workbench::new();
    bench.write("llama.deb", "!<arch>\ndebian-binary");
    bench.run(&["gate", "llama.deb"]).exits(2).says("does not read the format");
    bench.write("bundle/pkg-llama.tar.zst", "");
    bench.tool("python3 -m zipfile -c llama.conda bundle");
    bench.run(&["gate", "llama.conda"]).exits(2).says("unpack pkg-llama.tar.zst");
    bench.library("bundle/libllama.so", "", "");
    bench.tool("python3 -m zipfile -c llama-android-x64.zip bundle");
    bench.run(&["gate", "llama-android-x64.zip"]).exits(2).says("has only others");
    bench.write("llama.zip", "<html>");
    bench.judge("gate llama.zip").has(Severity::Error, Rule::Archive, "download it again");
}
