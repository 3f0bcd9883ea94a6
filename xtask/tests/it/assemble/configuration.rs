//! Bundles that the configuration, as it is now, would not give.

use serde_json::json;
use xtask::formats::Receipt;
use xtask::formats::{MANIFEST_FILE, NOTES_FILE};
use xtask::host::files;

use super::{Scene, edit_json};
use crate::fake_github::FakeGitHub;
use crate::harness::Run;
use crate::harness::fixture::host_leg;

#[test]
fn other_defines_or_source_files_and_a_misplaced_receipt_refuse_the_folder() {
    let scene = Scene::new();
    let configured = scene.project.read("targets.toml");
    scene.project.add_to_leg("extra", "defines = { GGML_LTO = 'ON' }");
    scene.assert_refused("-DGGML_LTO was not set, and is now ON");
    scene.project.write("targets.toml", configured);

    let receipt = Receipt::path_beside(&scene.optional);
    edit_json(&receipt, |it| it["bundle"]["source_sha256"] = json!("0"));
    scene.assert_refused("built from different source files");
    files::copy(&Receipt::path_beside(&scene.required), &receipt).unwrap();
    scene.assert_refused("is the receipt of another asset");
}

#[test]
fn the_notes_tell_a_leg_that_failed_the_gate_from_one_that_was_not_built() {
    let scene = Scene::new();
    let configured = scene.project.read("targets.toml");
    scene.project.add_to_leg("extra", "size_budget_mib = 0");
    scene.project.build(&["extra", "--release"]).exits(1);
    scene.assemble().exits(0).says("the release lacks extra: it failed the gate");
    assert!(scene.text(NOTES_FILE).contains("it was built, but failed the checks"));

    scene.project.write("targets.toml", configured);
    scene.project.append("source/CMakeLists.txt", "message(FATAL_ERROR broken)");
    scene.project.build(&["extra", "--release"]).exits(1);
    scene.assemble().exits(0);
    assert!(scene.text(NOTES_FILE).contains("it was not built"));
}

#[test]
fn a_leg_with_a_probe_runner_needs_its_probe() {
    let scene = Scene::new();
    scene.project.add_to_leg(&host_leg(), "probe_runner = 'radeon-box'");
    scene.assert_refused("its `probe` on radeon-box did not finish");
}

#[test]
fn a_rehearsal_may_lack_legs_and_is_never_published() {
    let scene = Scene::new();
    scene.project.run(&["assemble", "dist", "--only", "extra"]).exits(2).says("only rehearsed");
    scene.project.run(&["assemble", "dist", "--only", "extra", "--rehearse"]).exits(0);
    assert_eq!(scene.json(MANIFEST_FILE)["assets"].as_array().unwrap().len(), 1);
    let github = FakeGitHub::start();
    let publish = |more: &[&str]| {
        Run::of(github.connect(scene.project.command(&["publish", "dist"]).args(more)))
    };
    publish(&["--rehearse"]).exits(0).says("would publish");
    publish(&[]).exits(1).says("assembled as a rehearsal");
    publish(&["--skip-gate"]).exits(1);
    assert!(github.state().requests.is_empty());
}
