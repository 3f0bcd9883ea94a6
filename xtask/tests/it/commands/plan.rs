use serde_json::json;
use xtask::config::Config;
use xtask::host::files;
use xtask::plan::{MachineFacts, PlannedSource, ReleasePlan, Variant};

use crate::harness::{Project, repository};

/// The only check that the MSVC, Xcode and TheRock invocations get away from their own machines.
#[test]
fn every_leg_has_the_reviewed_plan() {
    let project = Project::shipped();
    let mut command = project.command(&["plan", "--tag", "TAG"]);
    let plan = crate::harness::Run::of(command.env_remove("CARGO_PKG_NAME")).exits(0).stdout;
    let reviewed = files::read_text(&repository().join("xtask/tests/plans.txt")).unwrap();
    assert_eq!(plan, reviewed, "if intended: sd-xtask plan --tag TAG > xtask/tests/plans.txt");
}

#[test]
fn the_json_has_the_documented_keys() {
    let plan =
        Project::new().run(&["plan", "linux-x64-cuda12", "--tag", "t1", "--json"]).exits(0).json();
    let leg = &plan["legs"][0];
    let expected = json!({
        "id": "linux-x64-cuda12", "os": "linux", "arch": "x64", "backend": "cuda", "required": false,
        "runner": "ubuntu-24.04", "asset": "sd-t1-bin-Linux-Ubuntu-22.04-x86_64-cuda12.zip",
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(leg[key], *value));
    assert_eq!(
        [&plan["tag"], &leg["gfx"][0], &leg["cmake"]["cache"]["SD_CUDA"]],
        ["t1", "sm_70", "ON"]
    );
}

#[test]
fn a_wrong_leg_or_tag_is_a_wrong_call() {
    Project::new().run(&["plan", "linux-x64-rocn"]).exits(2).says("did you mean `linux-x64-rocm`?");
    Project::new().run(&["plan", "--tag", "a b"]).exits(2).says("cannot be a tag");
}

#[cfg(unix)]
#[test]
fn a_plan_can_be_pasted_into_a_shell() {
    use std::process::Command;

    use crate::harness::Run;
    use crate::harness::fixture::{PATH, host_leg};

    let (project, leg) = (Project::with_source(), host_leg());
    let script = project.run(&["plan", &leg, "--tag", "pasted"]).exits(0).stdout;
    let script = format!("{script}\nbuild/{leg}/bin/sd-cli");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("PATH", &*PATH).current_dir(project.path("source"));
    Run::of(&mut shell).exits(0).says("version pasted");
}

#[test]
fn a_distributions_rocm_keeps_its_device_libraries_and_lends_comgr_a_search_path() {
    let config = Config::load(&Project::new().path("targets.toml")).unwrap();
    let mut variant = Variant::of(config.leg("linux-x64-rocm").unwrap());
    variant.build_library();
    let leg = &variant.leg;
    let plan =
        ReleasePlan::new(&config, PlannedSource::placeholder(&config, None).unwrap(), &[leg])
            .unwrap();
    let mut machine = MachineFacts::placeholder(leg);
    machine.sdk.as_mut().unwrap().compiler_folder = Some("/usr/lib/llvm-21/bin".to_owned());
    let invocation = machine.complete(&plan.legs[0].invocation, &config.presets, leg).unwrap();
    assert!(!invocation.environment.contains_key("ROCM_PATH"));
    assert!(invocation.cache["CMAKE_SHARED_LINKER_FLAGS_INIT"].contains("-l:libamd_comgr.so.3"));
}

#[cfg(unix)]
#[test]
fn the_build_runs_the_plan_with_its_placeholders_filled_in() {
    use crate::harness::fixture::{TAG, host_leg};

    let (project, leg) = (Project::with_source(), host_leg());
    let plan = project.run(&["plan", &leg, "--tag", TAG, "--json"]).exits(0).json();
    project.build(&[]).exits(0);
    let log = project.read(&format!("target/sd/legs/{leg}/build.log"));
    let words = log.lines().next().unwrap().split(" -D").skip(1);
    let run: Vec<(&str, &str)> = words.map(|word| word.split_once('=').unwrap()).collect();
    let planned = plan["legs"][0]["cmake"]["complete"]["cache"].as_object().unwrap();
    for (name, value) in &run {
        let planned = planned[*name].as_str().unwrap();
        assert!(planned == *value || planned.starts_with("${"), "{name}: {planned} ran as {value}");
    }
    // A machine without ccache has no launchers.
    let not_run = planned.iter().filter(|(name, _)| run.iter().all(|(other, _)| other != name));
    not_run.for_each(|(name, value)| assert_eq!(value, "${CCACHE}", "{name}"));
}

#[test]
fn a_sycl_leg_is_planned_with_an_sdk_of_the_users() {
    let project = Project::new();
    let keys = "os = 'linux'\narch = 'x64'\nbackend = 'sycl'\nfloor = 'ubuntu-24'\nrunner = 'r'";
    project.append(
        "targets.toml",
        &format!("[[leg]]\nid = 'intel'\nlabel = 'Linux-x64-sycl'\n{keys}"),
    );
    project.run(&["check"]).exits(0);
    let plan = project.run(&["plan", "intel"]).exits(0).says("-DSD_SYCL=ON").says("-DGGML_SYCL=ON");
    plan.says("${SDK}/bin/icpx").says("Set SDK to");
}
