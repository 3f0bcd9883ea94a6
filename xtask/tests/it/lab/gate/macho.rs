use xtask::gate::Rule;

use crate::lab::workbench::*;

const LEG: &str = "macos-arm64-metal";
const SHADERS: &str =
    "__attribute__((used, section(\"__DATA,__ggml_metallib\"))) char shaders[] = \"kernel\";";

/// lld binds lazily, through a function that the system's library has.
fn bench() -> Workbench {
    let bench = Workbench::new();
    let binder = "int binder(void) __asm__(\"dyld_stub_binder\"); int binder(void) { return 0; }";
    bench.library("sdk/libSystem.dylib", binder, "-Wl,-install_name,/usr/lib/libSystem.B.dylib");
    bench
}

fn link(bench: &Workbench, flags: &str) {
    bench.programs(
        MACHO,
        &format!("{SHADERS} {}", calling("f")),
        &format!("sdk/libSystem.dylib {flags}"),
    );
}

fn with_library(program_flags: &str, library_flags: &str) -> Workbench {
    let bench = bench();
    bench.library("bundle/lib/libf.dylib", &defining("f"), library_flags);
    link(&bench, &format!("bundle/lib/libf.dylib {program_flags}"));
    bench
}

const RPATH: &str = "-Wl,-rpath,@loader_path/lib";

#[test]
fn rpath_and_loader_path_are_followed() {
    with_library(RPATH, "").gate(LEG).passes_clean();
    with_library("", "-Wl,-install_name,@loader_path/lib/libf.dylib").gate(LEG).passes_clean();
    with_library("-Wl,-rpath,@loader_path", "").gate(LEG).fails(Rule::Resolve, "LC_RPATH");
    with_library(RPATH, "-Wl,-install_name,/opt/homebrew/libf.dylib")
        .gate(LEG)
        .fails(Rule::Resolve, "homebrew");
    with_library(&format!("{RPATH} -Wl,-rpath,/Users/ci"), "")
        .gate(LEG)
        .fails(Rule::SearchPath, "/Users/ci");
}

#[test]
fn every_mach_o_has_a_floor_whatever_its_name() {
    let bench = with_library(RPATH, "");
    bench.library("sdk/new.dylib", &defining("f"), "--target=arm64-apple-macos15");
    bench.rename("sdk/new.dylib", "bundle/data.bin");
    bench.gate(LEG).fails(Rule::Floor, "data.bin: is built for macOS 15.0");
}

#[test]
fn a_system_library_may_be_newer_than_the_floor() {
    let needing = |path: &str| {
        let bench = bench();
        bench.library("sdk/system.dylib", &defining("f"), &format!("-Wl,-install_name,{path}"));
        link(&bench, "sdk/system.dylib");
        bench.gate(LEG)
    };
    needing("/usr/lib/libc++.1.dylib").passes_clean();
    needing("/usr/lib/librdma.dylib").fails(Rule::Floor, "came with macOS 26");
}

#[test]
fn arm_code_needs_a_valid_signature() {
    with_library(RPATH, "-Wl,-no_adhoc_codesign")
        .gate(LEG)
        .fails(Rule::Loadable, "no code signature");
    let bench = with_library(RPATH, "");
    bench.patch("bundle/sd-cli", b"kernel", b"KERNEL");
    bench.gate(LEG).fails(Rule::Loadable, "changed after the code signature");
}

#[test]
fn metal_needs_its_code_and_its_shaders() {
    let bench = bench();
    bench.programs(MACHO, MAIN, "");
    bench.gate(LEG).fails(Rule::Backend, "has no metal backend");

    let metal = "-Wl,-install_name,/System/Library/Frameworks/Metal.framework/Versions/A/Metal";
    bench.library("sdk/metal.dylib", &defining("f"), metal);
    bench.programs(MACHO, &calling("f"), "sdk/libSystem.dylib sdk/metal.dylib");
    bench.gate(LEG).fails(Rule::Backend, "has no Metal library");
    bench.write("bundle/default.metallib", "MTLB");
    bench.gate(LEG).passes_clean();
}
