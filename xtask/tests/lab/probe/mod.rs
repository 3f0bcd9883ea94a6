//! `gate --run` with the real loader, and `probe` with stand-ins for the GPU and for ggml.

mod causes;
mod machines;

use xtask::audit::gate::Rule;
use xtask::model::Severity;

use super::workbench::*;
use crate::harness::Run;

const RUN: &str = "linux-x64-cpu --run";
const GREETS: &str = "int puts(); int main(void) { puts(\"stable-diffusion.cpp\"); return 0; }";

fn with_plugin(code: &str, flags: &str) -> Workbench {
    let bench = Workbench::new();
    bench.programs(ELF, GREETS, ORIGIN);
    bench.library("sdk/libcuda.so.0", &defining("cuInit"), "");
    bench.library("bundle/libggml-cpu-x64.so", &format!("{PLUGIN_EXPORTS} {code}"), flags);
    bench
}

#[test]
fn a_crash_is_a_finding_and_nothing_runs_unasked() {
    with_plugin("", "").gate(RUN).passes_clean();
    let bench =
        with_plugin("__attribute__((constructor)) void crash(void) { __builtin_trap(); }", "");
    bench.gate("linux-x64-cpu").passes_clean();
    bench.gate(RUN).fails(Rule::Run, "libggml-cpu-x64.so: does not load");
}

#[test]
fn a_program_must_greet_studio_in_time() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.gate(RUN).fails(Rule::Run, "not with `stable-diffusion.cpp`");
    bench.programs(ELF, GREETS, "");
    bench.compile("bundle/sd-cli", &calling("pause"), "");
    bench.gate(RUN).fails(Rule::Run, "did not finish within 10 seconds");
}

#[test]
fn an_absent_driver_is_not_checked() {
    with_plugin(&forwarding("f", "cuInit"), "sdk/libcuda.so.0")
        .gate(RUN)
        .passes_clean()
        .leaves_unchecked("has no libcuda.so.0");
}

#[test]
fn a_system_that_is_older_than_the_bundle_is_the_cause_and_no_fault_of_the_programs() {
    let bench = Workbench::new();
    bench.write("versions", "GLIBC_2.99 { global: later; };");
    bench.library("sdk/libm.so.6", &defining("later"), "-Wl,--version-script,versions");
    bench.programs(ELF, &calling("later"), "sdk/libm.so.6");
    bench.gate(RUN).fails(Rule::Floor, "GLIBC_2.99").leaves_unchecked("is older than the bundle");
    bench.run(&["probe", "bundle"]).exits(1).says("[old-system]").never_says("error[run]");
}

#[test]
fn a_library_of_the_build_machine_is_hidden_or_found_out() {
    let bench = with_plugin("", "-l:libgomp.so.1");
    bench.gate(RUN).has(Severity::Error, Rule::Run, "loads only because this machine has");

    bench.library("sdk/libtoolkit.so", "", "");
    bench.library("bundle/libggml-cpu-x64.so", "", "sdk/libtoolkit.so");
    let mut command = bench.command(&["gate", "bundle", "--run", "--json"]);
    let verdict = Verdict::of(Run::of(command.env("LD_LIBRARY_PATH", bench.path("sdk"))));
    verdict.has(Severity::Error, Rule::Run, "libtoolkit.so: cannot open");
}

/// Answers as `sd-cli -M upscale` does. `DEVICE` and `PICTURE` say how it behaves on the GPU.
const UPSCALER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
    int on_cpu = getenv("CUDA_VISIBLE_DEVICES") != 0;
    if (count < 3) return puts("stable-diffusion.cpp") < 0;
    printf("Initializing backend: %s\n", on_cpu ? "CPU" : getenv("DEVICE"));
    return system(on_cpu ? "cp \"$PICTURES/right.png\" output.png" : "cp \"$PICTURES/$PICTURE.png\" output.png");
}"#;

/// A ggml with two types, whose one device multiplies only the first.
const GGML: &str = r#"
#include <stdio.h>
void ggml_backend_load_all_from_path() {}
long ggml_backend_dev_count() { return 1; }
long ggml_backend_dev_get() { return 1; }
char* ggml_backend_dev_name() { return "Vulkan0"; }
char* ggml_backend_dev_description() { return "Stand-in GPU"; }
long ggml_init() { return 1; }
long ggml_new_tensor_2d(long context, int type) { return type + 1; }
long ggml_mul_mat(long context, long weights) { return weights; }
_Bool ggml_backend_dev_supports_op(long device, long operation) { return operation == 1; }
char* ggml_type_name(int type) { return type ? "q4_K" : "f32"; }
long gguf_init_from_file(char* name) {
    FILE* file = fopen(name, "rb");
    fseek(file, 45, SEEK_SET);
    int type = fgetc(file);
    fclose(file);
    return type < 2;
}"#;

fn with_upscaler() -> Workbench {
    let bench = with_plugin("", "");
    bench.library("bundle/libggml.so.0", GGML, "");
    bench.programs(ELF, UPSCALER, &format!("bundle/libggml.so.0 {ORIGIN}"));
    let plugin =
        format!("int spirv[] = {{ 0x07230203, 0x10500 }}; {}", defining("ggml_backend_init"));
    bench.library("bundle/libggml-vulkan.so", &plugin, "");
    bench.run(&["pack", "bundle", "--out", "bundle.zip"]).exits(0);
    with_pictures(bench)
}

fn with_pictures(bench: Workbench) -> Workbench {
    for (name, step) in [("right", 1), ("wrong", 3), ("blank", 0)] {
        let file = std::fs::File::create(bench.path(&format!("{name}.png"))).unwrap();
        let mut encoder = png::Encoder::new(file, 256, 256);
        encoder.set_color(png::ColorType::Rgb);
        let samples = Vec::from_iter((0..256 * 256 * 3).map(|index| (index * step) as u8));
        encoder.write_header().unwrap().write_image_data(&samples).unwrap();
    }
    bench
}

fn probe(bench: &Workbench, device: &str, picture: &str) -> Verdict {
    let mut command =
        bench.command(&["probe", "bundle.zip", "--leg", "linux-x64-vulkan", "--json", "--record"]);
    for variable in [
        format!("DEVICE={device}"),
        format!("PICTURE={picture}"),
        format!("PICTURES={}", bench.path("").display()),
    ] {
        command.args(["--env", &variable]);
    }
    Verdict::of(Run::of(&mut command))
}

#[test]
fn the_legs_backend_must_compute_the_cpus_picture() {
    let bench = with_upscaler();
    assert_eq!(probe(&bench, "Vulkan0", "right").passes_clean().json["computed_on"], "Vulkan0");
    assert!(bench.read("bundle.zip.probe.json").contains("Stand-in GPU"));
    probe(&bench, "CPU", "right").fails(Rule::Probe, "computed on CPU, not with vulkan");
    probe(&bench, "Vulkan0", "wrong").fails(Rule::Probe, "differs from the CPU's");
    probe(&bench, "Vulkan0", "blank").fails(Rule::Probe, "blank picture");
    assert!(bench.read("bundle.zip.probe.json").contains("\"passed\": false"));
}

#[test]
fn a_required_weight_type_may_not_fall_back() {
    let bench = with_upscaler();
    bench.add_to_leg("linux-x64-vulkan", "weight_types = ['f32']");
    probe(&bench, "Vulkan0", "right").passes_clean();
    assert!(bench.read("bundle.zip.probe.json").contains("q4_K"));
    bench.edit("targets.toml", "'f32'", "'q4_K'");
    probe(&bench, "Vulkan0", "right").fails(Rule::Probe, "cannot multiply q4_K");
}
