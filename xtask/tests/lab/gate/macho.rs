use xtask::audit::gate::Rule;

use crate::workbench::*;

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

const METAL: &str = "/System/Library/Frameworks/Metal.framework/Versions/A/Metal";
const ACCELERATE: &str = "/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate";

/// The programs call Metal, and hold `code`.
fn using_metal(bench: &Workbench, code: &str) -> Verdict {
    bench.library("sdk/metal.dylib", &defining("f"), &format!("-Wl,-install_name,{METAL}"));
    let code = format!("{code} {}", calling("f"));
    bench.programs(MACHO, &code, "sdk/libSystem.dylib sdk/metal.dylib");
    bench.gate(LEG)
}

#[test]
fn an_embedded_metal_library_is_whole() {
    let bench = bench();
    let embedding =
        |source: &str| using_metal(&bench, &SHADERS.replace("\"kernel\"", &format!("{source:?}")));
    embedding("#include <metal_stdlib>\n#if A\n#else\n#include \"ggml-common.h\"\n#endif")
        .passes_clean();
    embedding("\n").fails(Rule::Backend, "empty embedded Metal library");
    embedding("#include \"ggml-metal-impl.h\"").fails(Rule::Backend, "lacks ggml-metal-impl.h");
    embedding("__embed_ggml-common.h__").fails(Rule::Backend, "lacks ggml-common.h");
    embedding("#include <metal_tensor>").warns(Rule::Backend, "sets no language version");
    embedding("#include <metal_tensor>\n// setLanguageVersion:").passes_clean();
}

#[test]
fn metal_source_has_what_it_includes() {
    let bench = bench();
    bench.write("bundle/ggml-metal.metal", "#include \"ggml-common.h\"");
    using_metal(&bench, "").fails(Rule::Backend, "includes ggml-common.h");
    bench.write("bundle/ggml-common.h", "#pragma once");
    bench.gate(LEG).passes_clean();

    bench.remove("bundle/ggml-metal.metal");
    bench.write("bundle/kernels/norm.metal", "#include \"common.h\"");
    bench.write("bundle/kernels/common.h", "#include \"ggml-common.h\"");
    bench.gate(LEG).passes_clean();
    bench.remove("bundle/ggml-common.h");
    bench.gate(LEG).fails(Rule::Backend, "kernels/common.h: includes ggml-common.h");

    bench.write("bundle/default.metallib", "");
    bench.gate(LEG).fails(Rule::Backend, "is no compiled Metal library");
}

/// The programs are for macOS 12, and take `symbol` from a library of the system.
fn importing(library: &str, symbol: &str, attribute: &str) -> Workbench {
    let bench = bench();
    let declaration = format!("int f(void) __asm__(\"{symbol}\")");
    let code = format!("{declaration}; {}", defining("f"));
    bench.library("sdk/system.dylib", &code, &format!("-Wl,-install_name,{library}"));
    let code = format!("{SHADERS} {declaration} {attribute}; {}", calling("f"));
    bench.programs(
        MACHO,
        &code,
        "--target=arm64-apple-macos12 sdk/libSystem.dylib sdk/system.dylib",
    );
    bench
}

#[test]
fn a_system_function_may_be_newer_than_the_floor() {
    let weak = "__attribute__((weak_import))";
    let (class, product) =
        ("_OBJC_CLASS_$_MTLResidencySetDescriptor", "_cblas_sgemm$NEWLAPACK$ILP64");
    importing(METAL, class, "").gate(LEG).fails(Rule::Floor, "came with macOS 15.0");
    importing(METAL, class, weak).gate(LEG).passes_clean();
    for attribute in ["", weak] {
        let bench = importing(ACCELERATE, product, attribute);
        bench.gate(LEG).passes_clean();
        bench.edit("targets.toml", "macos = \"14.0\"", "macos = \"12.0\"");
        bench.gate(LEG).fails(Rule::Floor, "came with macOS 13.3");
    }
}

#[test]
fn the_oldest_system_libraries_raise_no_floor() {
    let bench = bench();
    let target = "--target=x86_64-apple-macos10.9";
    bench.library(
        "sdk/old.dylib",
        &defining("f"),
        &format!("{target} -Wl,-install_name,/usr/lib/libc++.1.dylib"),
    );
    bench.programs(MACHO, MAIN, &format!("{target} sdk/old.dylib"));
    bench.edit("targets.toml", "macos = \"13.3\"", "macos = \"10.9\"");
    bench.gate("macos-x64-cpu").passes_clean();
}

#[test]
fn current_macos_refuses_some_load_commands() {
    with_library(&format!("{RPATH} {RPATH}"), "")
        .gate(LEG)
        .fails(Rule::Loadable, "duplicate LC_RPATH");

    let bench = bench();
    bench.library("bundle/lib/libf.dylib", &defining("f"), "");
    bench.library("sdk/libg.dylib", &defining("g"), "");
    link(&bench, &format!("bundle/lib/libf.dylib sdk/libg.dylib {RPATH}"));
    bench.patch("bundle/sd-cli", b"libg.dylib", b"libf.dylib");
    bench.rename("sdk/libg.dylib", "bundle/lib/libg.dylib");
    bench.gate(LEG).fails(Rule::Loadable, "duplicate dylib @rpath/libf.dylib");
    // LC_UUID becomes LC_IDENT, which nothing reads.
    bench.patch("bundle/sd-server", b"\x1b\0\0\0\x18\0\0\0", b"\x08\0\0\0\x18\0\0\0");
    bench.gate(LEG).fails(Rule::Loadable, "sd-server: has no LC_UUID");
}

#[test]
fn a_dsym_is_not_loaded() {
    let bench = with_library(&format!("{RPATH} -g"), "");
    assert!(bench.path("bundle/sd-cli.dSYM/Contents/Resources/DWARF/sd-cli").is_file());
    bench.gate(LEG).passes_clean();
}
