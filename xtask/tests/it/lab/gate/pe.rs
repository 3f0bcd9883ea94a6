use xtask::gate::Rule;
use xtask::leg::Severity;

use crate::lab::workbench::*;

const LEG: &str = "windows-x64-cpu";

/// The programs import `f` from this DLL, which is in `sdk`.
fn importing(stem: &str) -> Workbench {
    let bench = Workbench::new();
    bench.library(&format!("sdk/{stem}.dll"), &defining("f"), "");
    bench.programs(PE, &calling("f"), &format!("{stem}.lib"));
    bench
}

#[test]
fn a_dll_is_found_in_any_case_but_only_beside_the_program() {
    let bench = importing("Helper");
    bench.rename("sdk/Helper.dll", "bundle/lib/helper.dll");
    bench.gate(LEG).fails(Rule::Resolve, "move it beside the program");
    bench.rename("bundle/lib/helper.dll", "bundle/HELPER.DLL");
    bench.gate(LEG).passes_clean();
}

#[test]
fn the_host_has_api_sets_and_no_visual_cpp_runtime() {
    importing("KERNEL32").gate(LEG).passes_clean();
    importing("api-ms-win-crt-heap-l1-1-0").gate(LEG).passes_clean();
    for stem in ["VCRUNTIME140", "msvcp140", "vcomp140"] {
        importing(stem).gate(LEG).fails(Rule::Resolve, stem);
    }
}

#[test]
fn a_delay_loaded_dll_counts() {
    let bench = importing("late");
    let code = format!("int __delayLoadHelper2() {{ return 0; }} {}", calling("f"));
    bench.programs(PE, &code, "late.lib -Wl,/delayload:late.dll");
    bench.gate(LEG).fails(Rule::Resolve, "delay-loads late.dll");
    bench.rename("sdk/late.dll", "bundle/late.dll");
    bench.gate(LEG).passes_clean();
}

#[test]
fn the_wrong_copy() {
    let bench = importing("helper");
    bench.library("bundle/helper.dll", &defining("older"), "");
    bench.gate(LEG).fails(Rule::WrongCopy, "imports f, which helper.dll lacks");

    let bench = importing("kernel32");
    bench.library("bundle/nvcuda.dll", &defining("f"), "");
    bench.gate(LEG).fails(Rule::WrongCopy, "belongs to the GPU driver");

    importing("ucrtbased").gate(LEG).has(Severity::Error, Rule::WrongCopy, "debug runtime");
}

#[test]
fn a_program_for_another_machine_is_refused() {
    let bench = Workbench::new();
    bench.programs(PE, MAIN, "--target=aarch64-pc-windows-msvc");
    bench.gate(LEG).fails(Rule::Loadable, "windows arm64");
}

#[test]
fn a_label_outranks_the_contents() {
    let bench = importing("kernel32");
    bench.run(&["pack", "bundle", "--out", "plain.zip"]).exits(0);
    assert_eq!(bench.judge("gate plain.zip").passes_clean().json["promise"]["os"], "windows");
    bench.rename("plain.zip", "sd-master-1-bin-win-rocm-x64.zip");
    bench
        .judge("gate sd-master-1-bin-win-rocm-x64.zip")
        .fails(Rule::Backend, "SD_HIPBLAS=ON and GGML_HIP=ON");
}
