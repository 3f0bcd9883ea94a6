//! Files that only look like programs, and files that need not load at all.

use xtask::audit::gate::Rule;

use crate::workbench::*;

const LINUX: &str = "linux-x64-cpu";
const WINDOWS: &str = "windows-x64-cpu";

#[test]
fn a_library_is_no_program() {
    for (format, leg, library, program) in [
        (ELF, LINUX, "sdk/liba.so", "bundle/sd-cli"),
        (PE, WINDOWS, "sdk/a.dll", "bundle/sd-cli.exe"),
    ] {
        let bench = Workbench::new();
        bench.programs(format, MAIN, "");
        bench.library(library, &defining("f"), "");
        bench.write(program, bench.bytes(library));
        bench.gate(leg).fails(Rule::Loadable, "is a library under a program's name");
    }
}

#[test]
fn a_program_has_somewhere_to_start() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "-nostartfiles");
    bench.gate(LINUX).fails(Rule::Loadable, "has no entry point");
    bench.programs(ELF, MAIN, "-pie -Wl,--no-dynamic-linker");
    bench.gate(LINUX).fails(Rule::Loadable, "names no interpreter");

    let bench = Workbench::new();
    bench.programs(PE, MAIN, "");
    super::pe::edit_header(&bench, "bundle/sd-cli.exe", 40, &[0; 4]);
    bench.gate(WINDOWS).fails(Rule::Loadable, "sd-cli.exe: has no entry point");
}

#[test]
fn a_file_that_cannot_be_checked_is_an_error() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.tool("llvm-objcopy --strip-sections bundle/sd-cli");
    bench.gate(LINUX).fails(Rule::Loadable, "sd-cli: has no section table");
}

#[test]
fn debug_files_are_not_loaded() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "-g");
    bench.library("sdk/liba.so", &defining("f"), "-g");
    bench.tool("objcopy --only-keep-debug bundle/sd-cli bundle/sd-cli.debug");
    bench.tool("llvm-objcopy --only-keep-debug sdk/liba.so bundle/liba.dbg");
    bench.gate(LINUX).passes_clean();
    bench.rename("bundle/liba.dbg", "bundle/libggml-cpu-x64.so");
    bench.gate(LINUX).fails(Rule::Loadable, "is no library");
    bench.write("bundle/sd-cli", bench.bytes("bundle/sd-cli.debug"));
    bench.gate(LINUX).fails(Rule::Loadable, "sd-cli: is not a program");

    let bench = Workbench::new();
    bench.programs(PE, MAIN, "-g -Wl,/debug");
    assert!(bench.path("bundle/sd-cli.pdb").is_file());
    bench.tool("x86_64-w64-mingw32-gcc -g -o mingw.exe unit.c");
    bench.tool("x86_64-w64-mingw32-objcopy --only-keep-debug mingw.exe bundle/sd-cli.debug");
    bench.gate(WINDOWS).passes_clean();
}
