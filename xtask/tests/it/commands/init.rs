use serde_json::Value;

use crate::harness::Project;
use crate::harness::fixture::listing;
use crate::harness::repository::Repository;

const WORKFLOW: &str = ".github/workflows/prebuilts.yml";

/// A checkout of `origin`, whose CMake project has this name.
fn checkout(name: &str, origin: &str) -> Project {
    let project = Project::empty();
    project.write(
        "CMakeLists.txt",
        format!("\u{feff}cmake_minimum_required(VERSION 3.14)\r\nproject(\"{name}\" C CXX)\r\n"),
    );
    Repository::init(&project.path("")).git(&[
        "remote",
        "add",
        "origin",
        &format!("git@github.com:{origin}.git"),
    ]);
    project
}

fn planned_legs(project: &Project, legs: &[&str]) -> Value {
    project.run(&[&["plan", "--json"], legs].concat()).exits(0).json()["legs"].take()
}

#[test]
fn a_forks_legs_are_built_as_the_shipped_ones_are() {
    let project = Project::empty();
    project.run(&["init"]).exits(0);
    project.run(&["check"]).exits(0).says("cannot run until").never_says("no leg");
    let (ours, shipped) = (planned_legs(&project, &[]), planned_legs(&Project::shipped(), &[]));
    assert_eq!(ours.as_array().unwrap().len(), 14);
    for (ours, shipped) in ours.as_array().unwrap().iter().zip(shipped.as_array().unwrap()) {
        assert_eq!((&ours["asset"], &ours["gfx"]), (&shipped["asset"], &shipped["gfx"]));
        // Only the mirror's ggml has plugins for Windows on Arm.
        assert_eq!(
            ours["cmake"] == shipped["cmake"],
            ours["id"] != "windows-arm64-cpu",
            "{}",
            ours["id"]
        );
    }
    let text = project.read("targets.toml");
    assert!(
        ["signer", "profiles", "runtime", "fingerprint"]
            .iter()
            .all(|key| !text.contains(&format!("\n{key}")))
    );
}

#[test]
fn a_glob_of_legs_may_have_alternatives() {
    let project = Project::empty();
    project.run(&["init", "--legs", "linux-x64-{cpu,vulkan}, windows-x64-cpu"]).exits(0);
    let legs = planned_legs(&project, &[]);
    let mut ids =
        Vec::from_iter(legs.as_array().unwrap().iter().map(|leg| leg["id"].as_str().unwrap()));
    ids.sort_unstable();
    assert_eq!(ids, ["linux-x64-cpu", "linux-x64-vulkan", "windows-x64-cpu"]);
}

#[test]
fn legs_that_would_mislead_studio_come_with_the_remedy() {
    const REMEDY: &str = "add a required leg for that host, or set studio = false";
    let project = Project::empty();
    project
        .run(&["init", "--legs", "*-vulkan"])
        .exits(0)
        .says("windows x64 cpu picks")
        .says(REMEDY);
    project.run(&["check"]).exits(2).says(REMEDY);
    project.append("targets.toml", "\n[project]\nstudio = false\n");
    project.run(&["check"]).exits(0);

    let project = Project::empty();
    project.run(&["init", "--legs", "*-vulkan,windows-x64-cpu"]).exits(0).never_says("picks");
    project.run(&["check"]).exits(0);
}

#[test]
fn the_mirror_loses_nothing() {
    let project = checkout("stable-diffusion", "unslothai/stable-diffusion.cpp");
    project.write("scripts/unsloth/pr-set.json", "{}");
    project.write("scripts/unsloth/ggml-patches/0001-rope.patch", "");
    project.run(&["init"]).exits(0).says("AZURE_CLIENT_ID");
    let read = |project: &Project| project.read("targets.toml").parse::<toml::Table>().unwrap();
    let (ours, shipped) = (read(&project), read(&Project::shipped()));
    for table in ["release", "submodules", "signers", "strings", "fixes", "downloads", "defaults"] {
        assert_eq!(ours[table], shipped[table], "{table}");
    }
    assert_eq!(ours["sources"]["mirror"], shipped["sources"]["mirror"]);
    let legs = planned_legs(&project, &[]);
    assert_eq!(
        legs.as_array().unwrap()[..],
        planned_legs(&Project::shipped(), &[]).as_array().unwrap()[..14]
    );
    assert!(project.read(WORKFLOW).contains("secrets.AZURE_CLIENT_SECRET"));
}

#[test]
fn two_legs_take_few_lines_and_one_edit_deletes_either() {
    let project = checkout("stable-diffusion", "me/sd");
    project.run(&["init", "--legs", "linux-x64-cpu,linux-*-vulkan"]).exits(0);
    let written = ["targets.toml", "cmake-presets/CMakePresets.json", WORKFLOW, ".gitignore"];
    let lines = written.map(|file| project.read(file)).concat().lines().count();
    assert!(lines <= 250, "{lines}");
    project.run(&["check"]).exits(0).says("ok: 2 legs").never_says("no leg");

    let text = project.read("targets.toml");
    project.write("targets.toml", text.rsplit_once("[[leg]]").unwrap().0);
    project
        .run(&["check"])
        .exits(0)
        .says("ok: 1 legs")
        .says("no leg names [strings.vulkan-coopmat]");
}

#[test]
fn all_that_an_unknown_checkout_holds_is_configured_or_named() {
    let project = checkout("dot", "me/dot");
    project.append(
        "CMakeLists.txt",
        "option(DOT_BUILD_IS_DEV \"\" ON)\nadd_executable(dot-cli main.c)\n",
    );
    project.write(".gitmodules", "[submodule \"g\"]\npath = third/ggml\nurl = ../ggml\n");
    project.write("patches/ggml/1.patch", "");
    project.write("odd/1.patch", "");
    project.write("ci/pr-set.json", "{}");
    project
        .write(".github/workflows/theirs.yml", "jobs: { a: { steps: [run: gh release create] } }");
    project.write(".gitignore", b"build\ncaf\xe9");
    project.write("build/ggml-patches/1.patch", "");
    project.write("build/CMakeLists.txt", "add_executable(stray main.c)");
    project.write(".github/workflows/broken.yml", b"# caf\xe9\njobs: [");
    project
        .run(&["init", "--legs", "linux-x64-cpu"])
        .exits(0)
        .says("patches in odd")
        .says("theirs.yml makes releases");
    let text = project.read("targets.toml");
    for line in [
        "programs = [\"dot-cli\"]",
        "\"third/ggml\" = \"fetch\"",
        "pins_file = \"ci/pr-set.json\"",
        "patch_series = [{ folder = \"patches/ggml\", in = \"third/ggml\" }]",
        "repo = \"me/dot\"",
    ] {
        assert!(text.contains(line), "{line} in {text}");
    }
    assert!(std::fs::read(project.path(".gitignore")).unwrap().starts_with(b"build\ncaf\xe9\n"));
    assert!(project.read(WORKFLOW).contains("v[0-9]*") && !project.read(WORKFLOW).contains("cron"));
    project.run(&["check"]).exits(0);
    project.run(&["plan", "--tag", "v1.2"]).says("dot-v1.2-bin-").says("DOT_BUILD_IS_DEV=OFF");
    project.run(&["plan", "--tag", "v1.2-uabcdef0"]).says("DOT_BUILD_IS_DEV=ON");
}

#[test]
fn what_cannot_be_read_from_a_checkout_is_asked_for_and_never_guessed() {
    let project = checkout("${NAME}", "me/dot");
    project.run(&["init"]).exits(2).says("--project");
    project.write(
        "CMakeLists.txt",
        b"# project(old) caf\xe9\nproject(_dot_)\nadd_executable(${PROJECT_NAME} a.c)",
    );
    project.edit(".git/config", "github.com", "work");
    project.run(&["init"]).exits(2).says("--repo");
    project.run(&["init", "--repo", "me/dot"]).exits(0);
    project.run(&["plan"]).exits(0).says("# linux-x64-cpu: dot-v0.0.0-bin-").says("--target _dot_");
}

#[test]
fn a_fork_and_the_tool_are_filled_in() {
    let project = Project::empty();
    let fork = ["init", "--repo", "https://github.com/me/sd.git"];
    let commit = "a".repeat(40);
    project.run(&[&fork[..], &["--tool-repo", "me/tool", "--tool-ref", &commit]].concat()).exits(0);
    project.run(&["check"]).exits(0).never_says("warning");
    assert!(project.read("targets.toml").contains("git = \"me/sd\""));
    assert!(
        project
            .read(".github/workflows/prebuilts.yml")
            .contains(&format!("me/tool/.github/workflows/release.yml@{commit}"))
    );
}

#[test]
fn nothing_is_overwritten_unasked() {
    let project = Project::empty();
    project.write("targets.toml", "mine");
    project.run(&["init"]).exits(2).says("--force");
    assert_eq!((listing(&project.path("")).len(), &*project.read("targets.toml")), (1, "mine"));
    project.run(&["init", "--force"]).exits(0);
    project.run(&["init"]).exits(0).never_says("wrote");
    project.write("targets.toml", "mine again");
    project.run(&["init", "--force"]).exits(0);
    assert_eq!(
        ["targets.toml.old", "targets.toml.old.old"].map(|file| project.read(file)),
        ["mine", "mine again"]
    );
}

#[test]
fn another_project_gets_every_backend_and_none_of_stable_diffusions_options() {
    for (name, asset) in [("llama.cpp", "llama-b0-bin-"), ("whisper.cpp", "whisper-v0.0.0-bin-")] {
        let project = Project::empty();
        project.run(&["init", "--project", name]).exits(0);
        project.run(&["check"]).exits(0).never_says("Studio");
        let plan = project.run(&["plan"]).exits(0).never_says("SD_").never_says("SDCPP");
        let plan = plan
            .says(&format!("{asset}Darwin-macOS-arm64.tar.gz"))
            .says(&format!("{asset}win-cpu-x64.zip"));
        ["CUDA", "HIP", "VULKAN", "METAL"]
            .iter()
            .fold(plan, |plan, it| plan.says(&format!("-DGGML_{it}=ON")));
    }
    let misspelt = Project::empty();
    misspelt.run(&["init", "--project", "lama.cpp"]).exits(0).says("Complete [project]");
    misspelt.run(&["check"]).exits(2).says("did you mean `llama.cpp`?");
}
