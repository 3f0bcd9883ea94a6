use serde_json::Value;

use crate::harness::{Project, Run};

fn rows(run: Run, job: &str) -> Vec<Value> {
    let rows = run.exits(0).json()["include"].as_array().unwrap().clone();
    rows.into_iter().filter(|row| row["job"] == job).collect()
}

fn ids(run: Run) -> Vec<Value> {
    rows(run, "build").iter().map(|row| row["id"].clone()).collect()
}

#[test]
fn the_default_release_fills_twenty_runners_and_finishes_every_leg() {
    let project = Project::shipped();
    assert_eq!(rows(project.run(&["matrix", "--publish"]), "compile").len(), 20);
    let builds = rows(project.run(&["matrix"]), "build");
    assert_eq!(builds.len(), 14);
    assert_eq!([&builds[0]["runner"], &builds[0]["container"]], ["ubuntu-24.04", "ubuntu:22.04"]);
}

#[test]
fn legs_are_selected_by_glob_or_for_a_pull_request() {
    let project = Project::new();
    assert_eq!(
        ids(project.run(&["matrix", "--only", "*-rocm"])),
        ["linux-x64-rocm", "windows-x64-rocm"]
    );
    let in_pull_request =
        Run::of(project.command(&["matrix"]).env("GITHUB_EVENT_NAME", "pull_request"));
    assert_eq!(ids(in_pull_request), ["linux-x64-cpu", "windows-x64-cpu", "macos-arm64-metal"]);
}

#[test]
fn an_empty_selection_or_a_partial_release_is_refused() {
    let project = Project::new();
    project
        .run(&["matrix", "--only", "linux-*,freebsd-*"])
        .exits(2)
        .says("`freebsd-*` selects no leg");
    project.run(&["matrix", "--only", ""]).exits(2).says("empty");
    project
        .run(&["matrix", "--only", "linux-*", "--publish"])
        .exits(2)
        .says("lacks windows-x64-cpu");
}

#[test]
fn each_kind_of_job_is_a_step_output() {
    let project = Project::new();
    project.add_to_leg("linux-x64-vulkan", "probe_runner = \"radeon-box\"");
    Run::of(
        project.command(&["matrix", "--only", "linux-x64-vulkan"]).env("GITHUB_OUTPUT", "outputs"),
    )
    .exits(0);
    let outputs = project.read("outputs");
    let [compile, build, probe, tool, signers] = outputs.lines().collect::<Vec<_>>()[..] else {
        panic!("{outputs}")
    };
    assert_eq!([compile, tool, signers], ["compile=", "tool=", "signers="]);
    assert!(
        build.starts_with("build={\"include\":[") && probe.contains("\"runner\":\"radeon-box\"")
    );
}

#[test]
fn the_cache_key_follows_the_toolchain() {
    let project = Project::new();
    let key = || {
        rows(project.run(&["matrix", "--only", "linux-x64-rocm"]), "build")[0]["cache_key"].clone()
    };
    let before = key();
    project.edit("targets.toml", "7.14.0", "7.14.1");
    assert_ne!(key(), before);
}

#[test]
fn a_legs_row_carries_its_own_jobs_and_a_published_leg_has_none() {
    let project = Project::shipped();
    let selection =
        ["--only", "windows-x64-c*", "--published", "windows-x64-cpu,windows-x64-cuda13"];
    Run::of(project.command(&["matrix"]).args(selection).env("GITHUB_OUTPUT", "outputs")).exits(0);
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap()["include"].clone();
    let legs =
        parse(project.read("outputs").lines().find_map(|it| it.strip_prefix("build=")).unwrap());
    let [leg] = &legs.as_array().unwrap()[..] else { panic!("{legs}") };
    let [shard, build] =
        ["compile", "build"].map(|kind| parse(leg[kind].as_str().unwrap())[0].clone());
    assert_eq!([&shard["id"], &shard["environment"]], ["windows-x64-cuda12", ""]);
    assert_eq!([&build["id"], &build["environment"]], ["windows-x64-cuda12", "release-signing"]);
    assert!(build["signs"] == true && shard["signs"] == false);
    assert!(
        rows(project.run(&["matrix", "--rehearse"]), "build")
            .iter()
            .all(|row| row["signs"] == false)
    );
}
