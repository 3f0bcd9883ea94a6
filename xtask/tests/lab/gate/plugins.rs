//! Plugins, as ggml loads them.

use xtask::audit::gate::Rule;

use crate::workbench::*;

const LEG: &str = "linux-x64-vulkan";
const SHADER: &str = "const unsigned shader[] = {0x07230203, 0x10500}; int vkCreateInstance(void);";

/// The programs have a shared ggml open their plugins.
fn bench() -> Workbench {
    let bench = Workbench::new();
    bench.library("sdk/libvulkan.so.1", &defining("vkCreateInstance"), "");
    bench.library("bundle/libggml.so", &defining("ggml_backend_load_all"), "");
    bench.library("bundle/libggml-cpu-x64.so", "", "");
    bench.programs(ELF, &calling("ggml_backend_load_all"), &format!("bundle/libggml.so {ORIGIN}"));
    bench
}

fn add_vulkan(bench: &Workbench, name: &str, entry_point: &str, flags: &str) {
    let code = format!("{SHADER} {}", forwarding(entry_point, "vkCreateInstance"));
    bench.library(&format!("bundle/{name}"), &code, &format!("sdk/libvulkan.so.1 {flags}"));
}

#[test]
fn a_plugin_needs_its_name_its_exports_and_leave_to_be_opened() {
    let cases = [
        ("libggml-vulkan.so", "ggml_backend_vk_reg", "", "does not export ggml_backend_init"),
        ("libggml-vulkan.so", "ggml_backend_init", "-Wl,-z,nodlopen", "cannot be opened"),
        ("libggml-vk.so", "ggml_backend_init", "", "a name that ggml never tries"),
        ("libggml-vulkan-new.so", "ggml_backend_init", "", "does not export ggml_backend_score"),
    ];
    let bench = bench();
    for (name, entry_point, flags, message) in cases {
        add_vulkan(&bench, name, entry_point, flags);
        bench.gate(LEG).fails(Rule::Backend, message);
        bench.remove(&format!("bundle/{name}"));
    }
    add_vulkan(&bench, "libggml-vulkan.so", "ggml_backend_init", "");
    bench.gate(LEG).passes_clean();
}

#[test]
fn a_program_must_open_its_plugins() {
    let bench = bench();
    add_vulkan(&bench, "libggml-vulkan.so", "ggml_backend_init", "");
    bench.programs(ELF, MAIN, &format!("-Wl,--no-as-needed bundle/libggml.so {ORIGIN}"));
    bench.gate(LEG).fails(Rule::Backend, "nothing calls ggml_backend_load_all");
    bench.remove("bundle/libggml.so");
    bench.programs(ELF, &format!("char file[] = \"ggml-backend.cpp\"; {MAIN}"), "");
    bench.gate(LEG).fails(Rule::Backend, "has no plugin loader");
    bench.programs(ELF, "void _start(void) {}", "-static -nostdlib");
    bench.gate(LEG).fails(Rule::Backend, "linked statically");
}

#[test]
fn plugins_are_found_beside_any_projects_program_and_one_fault_is_one_finding() {
    let bench = bench();
    bench.rename("bundle/sd-cli", "bundle/llama-server");
    bench.remove("bundle/sd-server");
    bench.judge("gate bundle").passes_clean();
    bench.library("sdk/libgomp.so.1", &defining("parallel"), "");
    for name in ["blas", "rpc", "cann"] {
        bench.library(
            &format!("bundle/libggml-{name}.so"),
            &forwarding("f", "parallel"),
            "sdk/libgomp.so.1",
        );
    }
    let verdict =
        bench.judge("gate bundle").fails(Rule::Resolve, "goes for libggml-cann.so, libggml-rpc.so");
    assert_eq!(verdict.findings.len(), 1);
}

#[test]
fn a_cpu_build_named_after_sycl_fails() {
    let bench = bench();
    bench.tool("mv bundle sd-t-bin-Linux-x64-sycl");
    bench.judge("gate sd-t-bin-Linux-x64-sycl").fails(Rule::Backend, "has no sycl backend");
}
