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
