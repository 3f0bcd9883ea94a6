//! The library product, loaded as a binding loads it.

use std::process::Command;

use xtask::host::{files, pip};

use crate::harness::fixture::{host_leg, listing};
use crate::harness::{Project, Run, entries};

const LIST_DEVICES: &str = "\
import ctypes, sys
devices = ctypes.create_string_buffer(99)
ctypes.CDLL(sys.argv[1]).sd_list_devices(devices, ctypes.c_uint64(99))
print(devices.value)";

#[test]
fn python_loads_it_from_another_folder_and_it_finds_the_cpu() {
    let project = Project::with_source();
    project.build(&["--library"]).exits(0).never_says("not checked: the devices");
    assert_eq!(project.asset().extension().unwrap(), "sdlib");
    let folder = project.unpacked();
    assert!(folder.join("include/stable-diffusion.h").is_file());
    assert!(!listing(&folder).iter().any(|file| file.starts_with("sd-cli")));

    let is_library = |path: &_| files::name(path).contains("stable-diffusion.");
    let library = entries(&folder).into_iter().find(|path| is_library(path)).unwrap();
    let mut python = Command::new(pip::python().unwrap());
    python.args(["-c", LIST_DEVICES]).arg(library).current_dir(project.path("source"));
    Run::of(&mut python).exits(0).says("CPU");
}

#[test]
fn with_plugins_it_fails_both_in_the_gate_and_when_it_is_loaded() {
    let project = Project::with_source();
    let plugins = "defines.GGML_BACKEND_DL = true\ndefines.BUILD_SHARED_LIBS = true";
    project.add_to_leg(&host_leg(), plugins);
    project
        .build(&["--library"])
        .exits(1)
        .says("ggml looks for plugins beside the running program")
        .says("finds no CPU device when another program loads it");
}

/// Has the library return `word` from its ggml, which is shared and versioned as whisper.cpp's is.
#[cfg(target_os = "linux")]
fn with_own_ggml(function: &str, word: u32) -> Project {
    let project = Project::with_source();
    project.edit(
        "source/CMakeLists.txt",
        "add_subdirectory(ggml)",
        "set(BUILD_SHARED_LIBS ON)\nadd_subdirectory(ggml)",
    );
    let versions = "set_target_properties(stable-diffusion PROPERTIES VERSION 1.2.3 SOVERSION 1)";
    project.append("source/CMakeLists.txt", versions);
    project.append("targets.toml", &format!("[project]\nlibrary = '{function}'\n"));
    let list = project
        .read("source/CMakeLists.txt")
        .replace("(stable-diffusion ", &format!("({function} "));
    project.write("source/CMakeLists.txt", list);
    project.edit("source/ggml/CMakeLists.txt", "ggml-base base.c", "ggml-base base.cpp");
    let state = format!("inline int& state() {{ static int word = {word}; return word; }}");
    let base = format!("{state} extern \"C\" int ggml_base() {{ return state(); }}");
    project.write("source/ggml/base.cpp", base);
    let code =
        format!("int ggml_registry(void); int {function}(void) {{ return ggml_registry(); }}");
    project.append("source/src/version.c", &code);
    project.build(&["--library"]).exits(0);
    project
}

#[cfg(target_os = "linux")]
#[test]
fn two_libraries_in_one_program_each_use_their_own_ggml() {
    let projects = [with_own_ggml("first", 4), with_own_ggml("second", 2)];
    let [first, _] = &projects;
    let main = "int first(void), second(void); int main(void) { return 10 * first() + second(); }";
    first.write("main.c", main);
    let mut cc = Command::new("cc");
    cc.args(["main.c", "-o", "main"]).current_dir(first.path(""));
    for folder in projects.iter().map(Project::unpacked) {
        cc.arg("-L").arg(&folder).arg(format!("-Wl,-rpath,{}", folder.display()));
    }
    Run::of(cc.args(["-lfirst", "-lsecond"])).exits(0);
    Run::of(&mut Command::new(first.path("main"))).exits(42);
}

#[cfg(unix)]
#[test]
fn every_included_header_ships_and_the_gate_compiles_against_them() {
    let project = Project::with_source();
    project.append(
        "source/CMakeLists.txt",
        "configure_file(made.h.in made/made.h)
         target_include_directories(stable-diffusion PUBLIC ggml/include ${CMAKE_BINARY_DIR}/made)",
    );
    let includes = "#include <stddef.h>\n#include <ggml.h>\n#  include \"made.h\"\n";
    project.append("source/include/stable-diffusion.h", includes);
    project.write("source/made.h.in", "");
    project.write("source/ggml/include/ggml.h", "#pragma once\n#include \"parts/a.h\"\n");
    project.write("source/ggml/include/parts/a.h", "#include \"b.h\"\n#include \"../ggml.h\"\n");
    project.write("source/ggml/include/parts/b.h", "");
    project.write("source/ggml/include/unused.h", "");
    project.build(&["--library"]).exits(0).never_says("linking a program");
    let folder = project.unpacked();
    let expected = ["ggml.h", "made.h", "parts/a.h", "parts/b.h", "stable-diffusion.h"];
    assert_eq!(listing(&folder.join("include")), expected);

    let gate = || project.run(&["gate", "--run", folder.to_str().unwrap()]).exits(1);
    files::remove(&folder.join("include/parts/b.h")).unwrap();
    gate().says("no program compiles and links against the bundle").says("b.h");
}

#[cfg(target_os = "linux")]
#[test]
fn a_library_that_does_not_load_under_its_soname_fails_the_gate() {
    let project = Project::with_source();
    let soname = "target_link_options(stable-diffusion PRIVATE -Wl,-soname,libother.so.1)
                  set_target_properties(stable-diffusion PROPERTIES NO_SONAME ON)";
    project.append("source/CMakeLists.txt", soname);
    project.build(&["--library"]).exits(1).says("is linked to it died").says("libother.so.1");
}
