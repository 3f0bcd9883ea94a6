//! `probe` on machines with one fault each. The drivers are stand-ins, and the loader is real.

use super::*;

/// NVIDIA's driver, which has one GPU unless a variable hides it.
const DRIVER: &str = r#"
char *getenv();
int cuInit() { while (INIT < 0) sleep(1); return getenv("CUDA_VISIBLE_DEVICES") && atoi(getenv("CUDA_VISIBLE_DEVICES")) ? 100 : INIT; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = !cuInit(); return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Stand-in GPU"); return 0; }
int cuDeviceGetAttribute(int *digit, int which) { *digit = which == 75 ? 9 : 0; return 0; }"#;

/// As ggml does, this takes the GPU only if its plugin loads and finds one.
const PROGRAM: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
    if (count < 3 && getenv("HELP_CRASHES")) abort();
    if (count < 3) return puts("stable-diffusion.cpp") < 0;
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    int on_gpu = plugin && ((int (*)())dlsym(plugin, "finds_gpu"))();
    printf("Initializing backend: %s\n", on_gpu ? DEVICE : "CPU");
    return system("cp '" PICTURE "' output.png");
}"#;

struct Machine(Workbench);

impl Machine {
    /// `finds_gpu` is the plugin's test for a device, in C.
    fn new(target: &str, device: &str, finds_gpu: &str, flags: &str) -> Self {
        let machine = Self(with_pictures(Workbench::new()));
        let bench = &machine.0;
        machine.driver("healthy", 0, 13000);
        bench.library("runtime/libcudart.so.13", "", "");
        let plugin = format!("char *getenv(); {PLUGIN_EXPORTS} int finds_gpu() {{ {finds_gpu} }}");
        bench.library(&format!("bundle/lib{target}.so"), &plugin, flags);
        let picture = bench.path("right.png");
        let defines = format!(
            "#define PLUGIN \"lib{target}.so\"\n#define DEVICE {device:?}\n#define PICTURE {picture:?}"
        );
        bench.programs(ELF, &format!("{defines}{PROGRAM}"), ORIGIN);
        machine
    }

    fn nvidia() -> Self {
        let finds_gpu =
            "int version; cuDriverGetVersion(&version); return !cuInit() && version >= 13000;";
        Self::new("ggml-cuda", "CUDA0", finds_gpu, "healthy/libcuda.so.1 runtime/libcudart.so.13")
    }

    fn driver(&self, folder: &str, init: i32, version: u32) {
        let flags = format!("-DINIT={init} -DVERSION={version}");
        self.0.library(&format!("{folder}/libcuda.so.1"), DRIVER, &flags);
    }

    fn probe(&self, arguments: &str, folders: &str, variables: &[(&str, &str)]) -> Run {
        let path = std::env::join_paths(folders.split(' ').map(|folder| self.0.path(folder)));
        let mut command = self.0.command(&Vec::from_iter(arguments.split(' ')));
        Run::of(command.env("LD_LIBRARY_PATH", path.unwrap()).envs(variables.iter().copied()))
    }

    /// The cause's name or else the outcome, with a `!` if a second run proved it.
    fn verdict(&self, folders: &str, variables: &[(&str, &str)]) -> String {
        let json = self.probe("probe bundle --json", folders, variables).json();
        let verdict = &json["verdict"];
        let name = verdict["name"].as_str().or(verdict["outcome"].as_str()).unwrap();
        format!("{name}{}", if verdict["proven"] == true { "!" } else { "" })
    }
}

#[test]
fn each_fault_of_an_nvidia_machine_gets_its_own_cause() {
    let machine = Machine::nvidia();
    machine.driver("stub", 34, 13000);
    machine.driver("other", 803, 13000);
    machine.driver("old", 0, 12040);
    machine.driver("stale", 999, 13000);
    machine.0.write("empty/libcuda.so.1", "");
    for (folders, expected) in [
        ("healthy runtime", "works"),
        ("stub healthy runtime", "stub-driver!"),
        ("stub runtime", "stub-driver"),
        ("other healthy runtime", "mismatched-driver-copy!"),
        ("other runtime", "driver-needs-reboot"),
        ("empty healthy runtime", "broken-driver-copy!"),
        ("stale runtime", "driver-needs-reload"),
        ("healthy", "no-cuda-runtime"),
    ] {
        assert_eq!(machine.verdict(folders, &[]), expected, "{folders}");
    }
    let old = machine.probe("probe bundle", "old runtime", &[]).exits(1);
    old.says("supports CUDA 12.4, and the bundle needs NVIDIA driver 580 or later (CUDA 13.0)");

    let visible = |value| [("CUDA_VISIBLE_DEVICES", value), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")];
    let hidden = machine.probe("probe bundle", "healthy runtime", &visible("1"));
    hidden.says("verdict: CUDA_VISIBLE_DEVICES=1 hides the GPU").says("=1, the GPU works");
    let twice = machine.probe("probe bundle", "healthy", &visible("1"));
    twice.says("[hiding-variable]").says("something else still fails");
    // A variable that is set, and does no harm, is not blamed.
    assert_eq!(machine.verdict("healthy", &visible("0")), "no-cuda-runtime");
}

#[test]
fn a_harmless_variable_is_not_blamed_for_a_failed_smoke_test() {
    let variables = [("CUDA_VISIBLE_DEVICES", "0")];
    let arguments = "probe bundle --env HELP_CRASHES=1";
    let run = Machine::nvidia().probe(arguments, "healthy runtime", &variables).exits(1);
    run.says("does not start").says("to test for hiding-variable").never_says("[hiding-variable]");
}

#[test]
fn a_path_shows_no_user_in_a_report_or_an_error() {
    let machine = Machine::nvidia();
    let variables = [
        ("USER", "josé"),
        ("CUDA_MPS_PIPE_DIRECTORY", "/mnt/c/Users/bob"),
        ("GGML_BACKEND_PATH", "/data/josé/x.so"),
    ];
    let run = machine.probe("probe bundle", "healthy runtime", &variables);
    run.says("=/mnt/c/Users/<user>; GGML_BACKEND_PATH=/data/<user>/x.so");
    let error = machine.probe("probe home/carol/gone.zip", "healthy", &[("USER", "carol")]);
    error.exits(2).says("home/<user>/gone.zip").never_says("carol");
}

#[test]
fn a_driver_that_hangs_is_named_within_its_time_limit() {
    let machine = Machine::nvidia();
    machine.driver("hangs", -1, 13000);
    machine.probe("probe bundle", "hangs runtime", &[]).exits(1).says("hung for 12 seconds");
}

#[test]
fn without_a_path_it_runs_studios_bundle_as_studio_does_and_names_no_user() {
    let machine = Machine::nvidia();
    let home = machine.0.path("alice");
    let variables = [("HOME", home.to_str().unwrap()), ("CUDA_API_TOKEN", "hunter2")];
    machine
        .probe("probe", "healthy", &variables)
        .exits(2)
        .says("installed nothing")
        .never_says("alice");

    let installed = "alice/.unsloth/stable-diffusion.cpp";
    machine.0.write(&format!("{installed}/.unsloth-studio-owned"), "");
    machine.0.rename("bundle", &format!("{installed}/sd-bundle"));
    machine.probe("probe", "healthy", &variables).says("[no-cuda-runtime]");
    let lent = "alice/.unsloth/studio/unsloth_studio/lib/python3.12/site-packages/nvidia/cu13/lib";
    machine.0.rename("runtime", lent);
    let works = machine.probe("probe", "healthy", &variables);
    works.says("verdict: the GPU works").never_says("error[resolve]").never_says("error[run]");

    machine.driver("alice/stubs", 34, 13000);
    for arguments in ["probe", "probe --json"] {
        let run = machine.probe(arguments, "alice/stubs healthy", &variables);
        run.says("/<user>/stubs").never_says("alice").never_says("hunter2");
    }
}

/// Takes the kernel's files about AMD's GPUs from `ROOT`. One that holds a `denied` is refused.
const KERNEL: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
static const char *moved(const char *path, const char *suffix) {
    static __thread char buffer[4096];
    if (strncmp(path, "/sys/class/kfd", 14) && (strncmp(path, "/dev", 4) || !strcmp(path, "/dev/null"))) return path;
    sprintf(buffer, "%s%s%s", ROOT, path, suffix);
    return buffer;
}
void *opendir(const char *path) { return ((void *(*)())dlsym(RTLD_NEXT, "opendir"))(moved(path, "")); }
int open64(const char *path, int flags, int mode) {
    if (moved(path, "") != path && !access(moved(path, "/denied"), 0)) return errno = EACCES, -1;
    return ((int (*)())dlsym(RTLD_NEXT, "open64"))(moved(path, ""), flags, mode);
}"#;

#[test]
fn an_amd_machine_is_judged_by_what_its_kernel_lists() {
    let finds_gpu =
        "return getenv(\"HIP_VISIBLE_DEVICES\") && atoi(getenv(\"HIP_VISIBLE_DEVICES\")) == 1;";
    let machine = Machine::new("ggml-hip", "ROCm0", finds_gpu, "");
    let bench = &machine.0;
    bench.library(
        "preloaded/kernel.so",
        &format!("#define ROOT {:?}{KERNEL}", bench.path("root")),
        "",
    );
    let variables = [("LD_PRELOAD", "kernel.so")];
    let probe = |gfx| {
        machine.probe(
            &format!("probe bundle --leg linux-x64-rocm --gfx {gfx}"),
            "preloaded",
            &variables,
        )
    };
    probe("gfx1100").says("there is no /dev/kfd");

    bench.write("root/dev/kfd/denied", "");
    bench.write("root/dev/dri/renderD128", "");
    probe("gfx1100").says("opening /dev/kfd is refused");

    bench.remove("root/dev/kfd/denied");
    for (node, version) in [0, 100306, 110000].iter().enumerate() {
        let path = format!("root/sys/class/kfd/kfd/topology/nodes/{node}/properties");
        bench.write(&path, format!("gfx_target_version {version}\n"));
    }
    probe("gfx1036,gfx1100").says("[integrated-gpu-beside-card]").says("set HIP_VISIBLE_DEVICES=1");
    probe("gfx1201").says("[no-code-for-card]").says("AMD GPU (gfx1100)");
}
