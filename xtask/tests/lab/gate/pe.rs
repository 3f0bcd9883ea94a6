use xtask::audit::gate::Rule;
use xtask::model::Severity;

use crate::workbench::*;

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

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap())
}

/// `offset` counts from the `PE` signature.
pub fn edit_header(bench: &Workbench, path: &str, offset: usize, new: &[u8]) {
    let mut bytes = bench.bytes(path);
    let start = word(&bytes, 60) as usize + offset;
    bytes[start..start + new.len()].copy_from_slice(new);
    bench.write(path, bytes);
}

#[test]
fn an_import_name_may_lie_in_any_section() {
    let bench = importing("kernel32");
    bench.library("sdk/helper.dll", &defining("g"), "");
    let code =
        "char name[] = \"rename.dll\"; int f(), g(); int main() { return f() + g() + *name; }";
    bench.programs(PE, code, "kernel32.lib helper.lib");
    let bytes = bench.bytes("bundle/sd-cli.exe");
    let address_of = |text: &str, section: &str| {
        let find = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).unwrap();
        let [address, offset] = [12, 20].map(|field| word(&bytes, find(section) + field));
        (find(text) as u32 - offset + address).to_le_bytes()
    };
    let (old, new) = (address_of("helper.dll", ".rdata"), address_of("rename.dll", ".data"));
    bench.patch("bundle/sd-cli.exe", &old, &new);
    bench.rename("sdk/helper.dll", "bundle/helper.dll");
    bench.gate(LEG).fails(Rule::Resolve, "sd-cli.exe: needs rename.dll");
    bench.write("bundle/rename.dll", bench.bytes("bundle/helper.dll"));
    bench.gate(LEG).passes_clean();
}

#[test]
fn the_visual_cpp_runtime_is_as_new_as_the_linker() {
    let with_runtime = |stem: &str, minor: u8| {
        let bench = importing(stem);
        bench.write(
            "version.rc",
            format!("1 VERSIONINFO\nFILEVERSION 14,{minor},1,0\nBEGIN\nEND\n"),
        );
        bench.tool("llvm-rc /no-preprocess version.rc");
        bench.library(&format!("bundle/{stem}.dll"), &defining("f"), "version.res");
        edit_header(&bench, "bundle/sd-cli.exe", 26, &[14, 44]);
        bench.gate(LEG)
    };
    with_runtime("msvcp140", 44).passes_clean();
    with_runtime("msvcp140", 40)
        .warns(Rule::WrongCopy, "older than the 14.44 that linked sd-cli.exe");
    with_runtime("vcruntime140", 38).warns(Rule::WrongCopy, "is version 14.38");
    with_runtime("msvcp140", 38).fails(Rule::WrongCopy, "std::mutex");
    with_runtime("msvcp140-a4c2229b", 38).fails(Rule::WrongCopy, "std::mutex");
}

#[test]
fn a_windows_function_may_be_newer_than_the_floor() {
    let bench = Workbench::new();
    let importing = |function: &str, flags: &str| {
        bench.library("sdk/kernel32.dll", &defining(function), "");
        let code = format!("int __delayLoadHelper2() {{ return 0; }} {}", calling(function));
        bench.programs(PE, &code, &format!("kernel32.lib {flags}"));
        bench.gate(LEG)
    };
    importing("PrefetchVirtualMemory", "").passes_clean();
    importing("GetTempPath2W", "").fails(Rule::Floor, "GetTempPath2W, which came with Windows 11");
    importing("GetTempPath2W", "-Wl,/delayload:kernel32.dll").passes_clean();
}

#[test]
fn all_of_our_files_are_signed_or_none() {
    let bench = importing("helper");
    bench.rename("sdk/helper.dll", "bundle/helper.dll");
    bench.library("bundle/vcruntime140.dll", &defining("f"), "");
    let sign = |name: &str| {
        let path = format!("bundle/{name}");
        let bytes = bench.bytes(&path);
        let directory = [bytes.len() as u32, 16].map(u32::to_le_bytes).concat();
        bench.write(&path, [bytes, vec![16; 16]].concat());
        edit_header(&bench, &path, 168, &directory);
        bench.gate(LEG)
    };
    sign("vcruntime140.dll").passes_clean();
    sign("sd-cli.exe").warns(Rule::Signature, "sd-server.exe");
    sign("sd-server.exe").warns(Rule::Signature, "helper.dll");
    sign("helper.dll").passes_clean();
}
