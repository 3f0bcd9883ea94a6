//! What `publish` checks locally, before GitHub hears of it.

use std::fs::{self, File};

use serde_json::json;
use xtask::formats::{CHECKSUMS_FILE, NOTES_FILE};

use super::{LABELS, REPOSITORY, Scene, TAG, asset_name};
use crate::harness::{Project, Run, copy_folder};

#[track_caller]
fn check_refused(damage: impl FnOnce(&Scene), message: &str) {
    let scene = Scene::new();
    damage(&scene);
    scene.publish().exits(1).says(message);
    assert_eq!(scene.github.state().requests.len(), 0);
}

fn first_asset() -> String {
    format!("dist/{}", asset_name(LABELS[0]))
}

#[test]
fn an_asset_that_differs_from_the_manifest_is_refused() {
    let asset = first_asset();
    check_refused(|it| it.project.edit(&asset, "Darwin", "DARWIN"), "has SHA-256");
    check_refused(|it| it.project.append(&asset, "more"), "has size");
    check_refused(|it| fs::remove_file(it.project.path(&asset)).unwrap(), "but missing");
}

#[test]
fn a_folder_that_changed_after_assemble_is_refused() {
    let path = format!("dist/{CHECKSUMS_FILE}");
    check_refused(|scene| scene.project.append(&path, "more"), "run `assemble` again");
}

#[test]
fn a_manifest_that_cannot_make_a_release_is_refused() {
    let check = |pointer: &str, value, message| {
        let edit =
            |scene: &Scene| scene.edit_manifest(|it| *it.pointer_mut(pointer).unwrap() = value);
        check_refused(edit, message);
    };
    check("/assets", json!([]), "lists no assets");
    check("/schema", json!(2), "has schema 2");
    check("/tag", json!("v1\n::error::x"), "cannot be a tag");
    check("/assets/0/name", json!("../outside.zip"), "would rename");
    check("/assets/0/name", json!("with space.zip"), "would rename");
    check("/assets/0/name", json!(asset_name(LABELS[1]).to_uppercase()), "uploaded twice");
}

#[test]
fn what_exceeds_githubs_limits_is_refused() {
    let resized = |size: u64| {
        move |scene: &Scene| {
            File::create(scene.project.path(&first_asset())).unwrap().set_len(size).unwrap();
            scene.edit_manifest(|manifest| manifest["assets"][0]["size"] = size.into());
        }
    };
    check_refused(resized(0), "no empty asset");
    check_refused(resized(2 << 30), "under 2 GiB");
    let lengthen_notes = |scene: &Scene| {
        scene.project.write(&format!("dist/{NOTES_FILE}"), "n".repeat(125_001));
        scene.seal();
    };
    check_refused(lengthen_notes, "shorten it");
}

#[test]
fn a_plain_folder_needs_skip_gate_and_its_text_stays_text() {
    let scene = Scene::new();
    scene.edit_manifest(|manifest| manifest["source_repo"] = "<img> @team [a](b)".into());
    for name in [NOTES_FILE, "sd-assembled.json"] {
        fs::remove_file(scene.project.path(&format!("dist/{name}"))).unwrap();
    }
    scene.publish().exits(1).says("has not passed").says("--skip-gate");
    Run::of(scene.command().arg("--skip-gate")).exits(0);
    let body = scene.assert_published().body;
    assert!(body.contains(r"&lt;img&gt; @&#8203;team \[a\](b)"), "{body}");
}

#[test]
fn skip_gate_still_checks_the_hashes() {
    let scene = Scene::new();
    scene.project.edit(&first_asset(), "Darwin", "DARWIN");
    Run::of(scene.command().arg("--skip-gate")).exits(1).says("has SHA-256");
}

#[test]
fn a_dry_run_needs_no_token_and_sends_nothing() {
    let scene = Scene::new();
    (Run::of(scene.command().arg("--dry-run").env_remove("GITHUB_TOKEN")).exits(0))
        .says(&asset_name(LABELS[2]))
        .says(&format!("would publish {TAG} to {REPOSITORY}"));
    assert_eq!(scene.github.state().requests.len(), 0);
}

#[test]
fn the_repository_defaults_to_the_configured_one() {
    let (scene, configured) = (Scene::new(), Project::new());
    scene.project.run(&["publish", "dist", "--dry-run"]).exits(2).says("pass --repo");
    copy_folder(&scene.project.path("dist"), &configured.path("dist"));
    configured.run(&["publish", "dist", "--dry-run"]).exits(0).says("to unslothai/");
    configured.run(&["publish", "nowhere", "--dry-run"]).exits(2).says("not a folder");
}
