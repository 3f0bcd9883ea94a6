//! What the gate asks of our own bundles, and forgives in a stranger's.

use serde_json::json;
use xtask::audit::gate::Rule;
use xtask::host::digest;

use crate::harness::repository;
use crate::workbench::*;

const CPU: &str = "linux-x64-cpu";

/// A program that could open plugins, as ggml's registry does.
const OPENER: &str = "const char *volatile entry = \"ggml_backend_init\"; int main() { return 0; }";

fn bundle() -> Workbench {
    let bench = Workbench::new();
    bench.programs(ELF, OPENER, ORIGIN);
    bench
}

#[track_caller]
fn fails_only_as_ours(bench: &Workbench, path: &str, leg: &str, rule: Rule, text: &str) {
    bench.judge(&format!("gate {path}")).warns(rule, text);
    bench.judge(&format!("gate {path} --leg {leg}")).fails(rule, text);
}

#[test]
fn a_vulkan_plugin_needs_shaders() {
    let bench = bundle();
    bench.library("sdk/libvulkan.so.1", &defining("vkCreateInstance"), "");
    let plugin = |shaders: &str| {
        let calls = forwarding("start", "vkCreateInstance");
        let code = format!("const char shaders[] = {{ {shaders} }}; {calls}");
        bench.library("bundle/libggml-vulkan.so", &code, "sdk/libvulkan.so.1");
    };
    plugin("3, 2, 35, 7, 0");
    bench.gate("linux-x64-vulkan").passes_clean();
    plugin("0");
    fails_only_as_ours(&bench, "bundle", "linux-x64-vulkan", Rule::Backend, "no SPIR-V shader");
}

#[test]
fn a_system_library_does_not_ship() {
    let bench = bundle();
    bench.library("bundle/libstdc++.so.6", "", "");
    fails_only_as_ours(&bench, "bundle", CPU, Rule::WrongCopy, "every host has libstdc++.so.6");
}

#[test]
fn every_plugin_has_a_name_that_ggml_tries() {
    let bench = bundle();
    bench.library("bundle/libggml-turbo.so", "", "");
    fails_only_as_ours(&bench, "bundle", CPU, Rule::Backend, "a name that ggml never tries");
}

#[test]
fn the_project_s_library_lies_beside_the_programs_for_studio() {
    let bench = Workbench::new();
    bench.library("bundle/libstable-diffusion.so", &defining("work"), "");
    let link = format!("{ORIGIN} -Wl,-rpath,$ORIGIN/lib bundle/libstable-diffusion.so");
    bench.programs(ELF, &calling("work"), &link);
    bench.gate(CPU).passes_clean();
    bench.rename("bundle/libstable-diffusion.so", "bundle/lib/libstable-diffusion.so");
    fails_only_as_ours(&bench, "bundle", CPU, Rule::Archive, "cannot tell which models");
}

#[test]
fn an_archive_s_programs_are_executable() {
    let bench = bundle();
    bench.tool("chmod -x bundle/sd-cli");
    bench.gate(CPU).warns(Rule::Loadable, "is not executable");
    bench.tool("python3 -m zipfile -c plain.zip bundle");
    fails_only_as_ours(&bench, "plain.zip", CPU, Rule::Loadable, "is not executable");
}

#[test]
fn the_report_names_the_oldest_processor() {
    let bench = bundle();
    let baseline = || bench.gate(CPU).json["cpu_baseline"].as_str().map(str::to_owned);
    let linked = baseline();
    bench.library("bundle/libggml-cpu-haswell.so", "", "");
    assert_eq!(baseline(), None);
    bench.library("bundle/libggml-cpu-x64.so", "", "");
    let with_variants = baseline();
    assert_eq!(linked.as_deref(), Some("x86-64-v3 (AVX2)"));
    assert_eq!(with_variants.as_deref(), Some("x86-64"));
    assert!(with_variants < linked);
}

/// Gives the bundle the first release's record, changed to list the bundle's programs.
fn record(bench: &Workbench, provenance_file: Option<&str>) {
    let stored = repository().join("xtask/tests/released/626fb3e/stored/sd-bundle.json");
    let mut record: serde_json::Value = xtask::host::files::read_json(&stored).unwrap();
    let listing = |path: &str| {
        let bytes = bench.bytes(&format!("bundle/{path}"));
        json!({ "path": path, "size": bytes.len(), "sha256": digest::sha256(&bytes) })
    };
    record["components"][0]["files"] = json!([listing("sd-cli"), listing("sd-server")]);
    if let Some(name) = provenance_file {
        record["provenance_file"] = json!(name);
    }
    bench.write("bundle/sd-bundle.json", record.to_string());
    bench.write("bundle/LICENSE", "MIT");
}

#[test]
fn a_bundle_holds_only_what_its_record_lists() {
    for provenance_file in [None, Some("UNSLOTH_BUILD.txt")] {
        let bench = bundle();
        record(&bench, provenance_file);
        bench.write("bundle/UNSLOTH_BUILD.txt", "tag: trial-1");
        bench.judge("gate bundle").passes_clean();
        for path in [".env", "zebra.txt", "licenses/other/LICENSE"] {
            bench.write(&format!("bundle/{path}"), "secret");
            bench.judge("gate bundle").fails(Rule::Licence, &format!("{path}: is not among"));
            bench.remove(&format!("bundle/{path}"));
        }
        bench.write("stray.txt", "secret");
        bench.tool("python3 -m zipfile -c bundle.zip bundle stray.txt");
        bench.judge("gate bundle.zip").fails(Rule::Licence, "stray.txt: lies outside");
    }
}

#[test]
fn no_other_file_passes_for_the_provenance_file_that_the_record_names() {
    let bench = bundle();
    record(&bench, Some("ABOUT"));
    bench.write("bundle/BUILD.txt", "secret");
    bench.judge("gate bundle").fails(Rule::Licence, "BUILD.txt: is not among");
}

#[test]
fn a_record_is_newer_only_if_its_unknown_values_are_names() {
    let bench = bundle();
    let with = |old: &str, new: &str| {
        record(&bench, None);
        bench.edit("bundle/sd-bundle.json", old, new);
        bench.judge("gate bundle")
    };
    with(r#""glibc":"#, r#""musl":"#).passes_clean().leaves_unchecked("promised as floor.musl");
    with(r#""cpu""#, r#""opencl""#).passes_clean().leaves_unchecked("from a newer version");
    with(r#""2.35""#, "[]").fails(Rule::Archive, "sd-bundle.json: is damaged");
    with(r#""backend":"cpu","#, "").fails(Rule::Archive, "missing field `backend`");
}
