//! `lock`, and what `toolchain` and `check` make of its file.

use serde_json::json;
use xtask::host::digest;

use super::{CUBLAS, install, serve_cuda};
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

const LEG: &str = "windows-x64-cuda12";

const CCACHE: &str = "ccache/ccache/releases/download/v9.0/ccache-9.0";

/// Has these legs, and of the tools only ccache, for x64.
fn project_with(legs: &[&str]) -> (Project, Mirror) {
    let (project, mirror) = (Project::new(), Mirror::start());
    let text = project.read("targets.toml");
    let hashes = ["windows-x86_64.zip", "linux-x86_64-musl-static.tar.gz"].map(|ending| {
        mirror.add(&format!("{CCACHE}-{ending}"), ending);
        digest::sha256(ending.as_bytes())
    });
    let ccache = format!("[tools.ccache]\nversion = '9.0'\nsha256 = {hashes:?}\n\n");
    project.edit(
        "targets.toml",
        &text[text.find("[tools").unwrap()..text.find("[gfx]").unwrap()],
        &ccache,
    );
    project.keep_legs(legs);
    mirror.serve_toolchain(&project, "cuda12");
    mirror.serve_toolchain(&project, "vulkan");
    serve_cuda(&mirror, "12.8.1", None);
    (project, mirror)
}

fn entries(project: &Project) -> Vec<toml::Value> {
    let lock: toml::Table = project.read("targets.lock").parse().unwrap();
    lock["download"].as_array().unwrap().clone()
}

fn lock(project: &Project, github: &Mirror) -> Run {
    Run::of(project.command(&["lock"]).env("GITHUB_SERVER_URL", github.url()))
}

#[test]
fn any_host_locks_every_download_of_every_system() {
    let (project, mirror) = project_with(&[LEG, "windows-x64-vulkan"]);
    let path = "1.4.328.1/windows/vulkansdk-windows-X64-1.4.328.1.exe";
    mirror.add(&format!("download/{path}"), "installer");
    mirror.add(
        &format!("sha/{path}.json"),
        json!({ "sha": digest::sha256(b"installer") }).to_string(),
    );
    mirror.add("extra.zip", "headers");
    let (url, sha256) = (mirror.url(), digest::sha256(b"headers"));
    let entry = format!("url = '{url}/extra.zip'\nsha256 = '{sha256}'\nversion = '1'");
    project.append(
        "targets.toml",
        &format!("[downloads.extra]\n{entry}\noption = 'A'\ndefine = 'B'\n"),
    );
    project.add_to_leg(LEG, "downloads = ['extra']");

    lock(&project, &mirror).exits(0).says("7 downloads");
    for entry in entries(&project) {
        let path = entry["url"].as_str().unwrap().strip_prefix(&url).unwrap();
        let bytes = mirror.site().files[&path[1..]].clone();
        assert_eq!(entry["size"].as_integer(), Some(bytes.len() as i64));
        assert_eq!(entry["sha256"].as_str().unwrap(), digest::sha256(&bytes));
    }
    assert!(!mirror.site().requests.iter().any(|(path, _)| path == CUBLAS));

    let first = project.read("targets.lock");
    lock(&project, &mirror).exits(0);
    assert_eq!(project.read("targets.lock"), first);
}

#[test]
fn ninja_is_locked_for_each_system_and_an_unreachable_ccache_is_left_out() {
    let (project, mirror) = (Project::new(), Mirror::start());
    let text = project.read("targets.toml");
    let cmake = &text[text.find("[tools.cmake").unwrap()..text.find("[tools.ninja").unwrap()];
    // Its wheels are large.
    project.edit("targets.toml", cmake, "");
    project.keep_legs(&[
        "linux-x64-cpu",
        "linux-arm64-cpu",
        "windows-x64-cpu",
        "windows-arm64-cpu",
        "macos-x64-cpu",
    ]);
    lock(&project, &mirror)
        .exits(0)
        .says("6 downloads")
        .says("is not locked, and builds skip a tool whose hash is unknown");
    project.run(&["check"]).exits(0);
    let hashes = entries(&project).into_iter().map(|it| it["sha256"].as_str().unwrap().to_owned());
    let hashes = std::collections::BTreeSet::from_iter(hashes);
    // One wheel serves both kinds of Mac.
    assert_eq!(hashes.len(), 5);
    assert!(hashes.iter().all(|hash| text.contains(hash)));
}

#[test]
fn with_a_lock_nothing_else_is_installed() {
    let (project, mirror) = project_with(&[LEG]);
    lock(&project, &mirror).exits(0);
    let sound = mirror.site().files.insert(CUBLAS.to_owned(), b"replaced".to_vec()).unwrap();
    // The vendor's word no longer counts, and is not asked for.
    mirror.site().files.remove("redistrib_12.8.1.json");
    install(&project, LEG).exits(1).says("targets.lock").says("was expected");
    mirror.add(CUBLAS, sound);
    install(&project, LEG).exits(0);

    project.edit("targets.toml", "12.8.1", "12.9.1");
    serve_cuda(&mirror, "12.9.1", None);
    mirror.site().requests.clear();
    install(&project, LEG).exits(2).says("targets.lock does not allow").says("run `lock`");
    assert!(mirror.site().requests.is_empty());
}

#[test]
fn what_was_installed_without_the_lock_does_not_pass_for_what_it_names() {
    let (project, mirror) = project_with(&[LEG]);
    install(&project, LEG).exits(0);
    lock(&project, &mirror).exits(0);
    project.edit("targets.lock", &digest::sha256(&mirror.site().files[CUBLAS]), &"0".repeat(64));
    install(&project, LEG).exits(1).says("was expected");
    lock(&project, &mirror).exits(0).says("was replaced since it was locked");
    install(&project, LEG).exits(0);
}

#[test]
fn check_names_a_lock_that_is_out_of_date_or_damaged() {
    let (project, mirror) = project_with(&[LEG, "windows-x64-cpu"]);
    lock(&project, &mirror).exits(0);
    project.run(&["check"]).exits(0);
    let first = project.read("targets.lock");

    project.edit("targets.toml", "12.8.1", "12.9.1");
    project.run(&["check"]).exits(2).says("out of date: it lacks");
    lock(&project, &mirror).exits(1).says("found no CUDA 12.9.1");
    assert_eq!(project.read("targets.lock"), first);
    serve_cuda(&mirror, "12.9.1", None);
    lock(&project, &mirror).exits(0);
    project.run(&["check"]).exits(0);

    project.append("targets.lock", "<<<<<<< HEAD\n");
    for run in [project.run(&["check"]), install(&project, LEG), lock(&project, &mirror)] {
        run.exits(2).says("targets.lock is damaged");
    }
}

#[test]
fn an_arm_rocm_leg_gets_no_x86_wheels() {
    let (project, mirror) = project_with(&["linux-x64-rocm"]);
    mirror.serve_toolchain(&project, "rocm");
    project.edit("targets.toml", "arch = \"x64\"", "arch = \"arm64\"\npreset = \"linux-x64-rocm\"");
    project.edit("targets.toml", "x86_64-rocm", "aarch64-rocm");
    for run in
        [project.run(&["check"]), lock(&project, &mirror), install(&project, "linux-x64-rocm")]
    {
        run.exits(2).says("AMD has no ROCm wheels for linux arm64");
    }
    assert!(mirror.site().requests.is_empty());
}

#[test]
fn a_configuration_without_tools_is_locked_where_pip_has_no_index() {
    let project = Project::new();
    project.keep_legs(&["linux-x64-cpu"]);
    let text = project.read("targets.toml");
    let tools = &text[text.find("[tools").unwrap()..text.find("[gfx]").unwrap()];
    project.edit("targets.toml", tools, "");
    let mut lock = project.command(&["lock"]);
    lock.env("PIP_NO_INDEX", "1").env("GITHUB_SERVER_URL", "http://127.0.0.1:9");
    crate::harness::Run::of(&mut lock).exits(0);
    project.run(&["check"]).exits(0);
}
