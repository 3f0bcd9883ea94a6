use xtask::audit::gate::Rule;
use xtask::model::Severity;

use crate::workbench::*;

const LEG: &str = "linux-x64-cpu";

/// The programs need `lib/liba.so`, which needs `lib/libb.so`.
fn chain(program_flags: &str, library_flags: &str) -> Workbench {
    let bench = Workbench::new();
    bench.library("bundle/lib/libb.so", &defining("b"), "");
    bench.library(
        "bundle/lib/liba.so",
        &forwarding("a", "b"),
        &format!("bundle/lib/libb.so {library_flags}"),
    );
    bench.programs(ELF, &calling("a"), &format!("bundle/lib/liba.so {program_flags}"));
    bench
}

#[test]
fn a_missing_library_is_found_through_others() {
    let bench = chain(ORIGIN, "");
    bench.gate(LEG).passes_clean();
    bench.remove("bundle/lib/libb.so");
    bench.gate(LEG).fails(Rule::Resolve, "lib/liba.so: needs libb.so");
}

#[test]
fn a_runpath_is_not_inherited_and_switches_rpath_off() {
    let runpath = |folder| format!("-Wl,--enable-new-dtags,-rpath,$ORIGIN{folder}");
    chain(&runpath("/lib"), "").gate(LEG).fails(Rule::Resolve, "give the program a DT_RPATH");
    chain(&runpath("/lib"), &runpath("")).gate(LEG).passes_clean();
    chain(ORIGIN, &runpath("/other")).gate(LEG).fails(Rule::Resolve, "switches off every DT_RPATH");
}

#[test]
fn openmp_is_no_host_library_not_even_for_a_plugin() {
    let bench = chain(ORIGIN, "");
    bench.library("bundle/libgomp.so.1", &defining("omp"), "");
    bench.library("bundle/libggml-cpu-x64.so", &forwarding("init", "omp"), "bundle/libgomp.so.1");
    bench.gate(LEG).passes_clean();
    bench.remove("bundle/libgomp.so.1");
    bench.gate(LEG).fails(Rule::Resolve, "libggml-cpu-x64.so: needs libgomp.so.1");
}

#[test]
fn a_cycle_is_no_fault() {
    let bench = chain(ORIGIN, "");
    bench.library("bundle/lib/libb.so", &forwarding("b", "a"), "bundle/lib/liba.so");
    bench.gate(LEG).passes_clean();
}

#[test]
fn a_copy_that_lacks_a_symbol_or_its_version_is_the_wrong_one() {
    let bench = chain(ORIGIN, "");
    bench.library("bundle/lib/libb.so", &defining("older"), "");
    bench.gate(LEG).fails(Rule::WrongCopy, "imports b");

    let versioned = |version: &str| {
        bench.write("versions", format!("{version} {{ global: b; }};"));
        bench.library("bundle/lib/libb.so", &defining("b"), "-Wl,--version-script,versions");
    };
    versioned("B_2");
    bench.library("bundle/lib/liba.so", &forwarding("a", "b"), "bundle/lib/libb.so");
    bench.gate(LEG).passes_clean();
    versioned("B_1");
    bench.gate(LEG).fails(Rule::WrongCopy, "version B_2");
}

#[test]
fn drivers_glibc_and_debug_runtimes_never_ship() {
    for name in ["libcuda.so.1", "libvulkan.so.1", "libm.so.6", "libasan.so.8"] {
        let bench = chain(ORIGIN, "");
        bench.library(&format!("bundle/{name}"), &defining("f"), "");
        bench.gate(LEG).fails(Rule::WrongCopy, name);
    }
}

#[test]
fn each_family_of_symbol_versions_has_a_floor() {
    let cases = [
        ("libm.so.6", "GLIBC_2.35", "GLIBC_2.38"),
        ("libstdc++.so.6", "GLIBCXX_3.4.30", "GLIBCXX_3.4.32"),
        ("libstdc++.so.6", "CXXABI_1.3.9", "CXXABI_1.3.15"),
        ("libgcc_s.so.1", "GCC_12.0.0", "GCC_13.0.0"),
    ];
    for (library, allowed, too_new) in cases {
        let linked_against = |version: &str| {
            let bench = Workbench::new();
            bench.write("versions", format!("{version} {{ global: novelty; }};"));
            bench.library(
                &format!("sdk/{library}"),
                &defining("novelty"),
                "-Wl,--version-script,versions",
            );
            bench.programs(ELF, &calling("novelty"), &format!("sdk/{library}"));
            bench.gate(LEG)
        };
        linked_against(allowed).passes_clean();
        linked_against(too_new).fails(Rule::Floor, &format!("sd-cli: needs {too_new} for novelty"));
    }
}

#[test]
fn a_search_path_stays_inside() {
    let cases = [
        ("/opt/rocm/lib", "absolute"),
        ("$ORIGIN:", "empty"),
        ("$ORIGIN/../../lib", "escapes"),
        ("lib", "working"),
    ];
    for (path, fault) in cases {
        chain(ORIGIN, &format!("-Wl,--disable-new-dtags,-rpath,{path}"))
            .gate(LEG)
            .fails(Rule::SearchPath, fault);
    }
}

#[test]
fn a_file_that_the_loader_refuses() {
    chain(ORIGIN, "-Wl,-z,execstack").gate(LEG).fails(Rule::Loadable, "executable stack");
    chain(&format!("{ORIGIN} -Wl,-dynamic-linker,/nix/ld.so"), "")
        .gate(LEG)
        .fails(Rule::Loadable, "/nix/ld.so");

    let bench = chain(ORIGIN, "");
    let mut bytes = bench.bytes("bundle/lib/libb.so");
    let mut headers = bytes[64..].chunks_exact_mut(56);
    // The offset of the second LOAD segment, as a careless patchelf leaves it.
    headers.by_ref().filter(|header| header[..4] == [1, 0, 0, 0]).nth(1).unwrap()[8] ^= 8;
    bench.write("bundle/lib/libb.so", bytes);
    bench.gate(LEG).fails(Rule::Loadable, "misaligned");

    bench.library("bundle/lib/libb.so", &defining("b"), ARM);
    bench.gate(LEG).has(Severity::Error, Rule::Loadable, "is for the machine linux arm64");
}

#[test]
fn a_leg_can_require_or_forbid_a_string() {
    let bench = Workbench::new();
    bench.append(
        "targets.toml",
        "[strings.qwen]\ntext = 'qwen_image'\nin = 'programs'\npresent = true\nreason = 'no Qwen'",
    );
    bench.add_to_leg(LEG, "strings = ['qwen']");
    bench.programs(ELF, MAIN, "");
    bench.gate(LEG).fails(Rule::Strings, "lacks \"qwen_image\": no Qwen");
    bench.programs(ELF, &format!("char model[] = \"qwen_image\"; {MAIN}"), "");
    bench.gate(LEG).passes_clean();
    bench.edit("targets.toml", "true\nreason = 'no Qwen'", "false\nreason = 'no Qwen'");
    bench.gate(LEG).fails(Rule::Strings, "contains");
}

#[test]
fn a_library_for_another_elf_system_is_refused() {
    let bench = Workbench::new();
    bench.library("bundle/libllama.so", "", "");
    bench.judge("gate bundle").passes_clean();
    bench.patch("bundle/libllama.so", b"\x7fELF\x02\x01\x01\x00", b"\x7fELF\x02\x01\x01\x09");
    bench.judge("gate bundle").fails(Rule::Loadable, "ELF system 9");
}
