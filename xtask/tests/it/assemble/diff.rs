//! `diff`, on manifests written by hand.

use jiff::Timestamp;
use serde_json::{Value, json};
use xtask::formats::MANIFEST_FILE;

use crate::fake_github::FakeGitHub;
use crate::harness::{Project, Run};

fn rocm(version: &str, gfx: &[&str], glibc: &str, files: Value) -> Value {
    json!({
        "name": format!("{version}.zip"), "label": format!("rocm-{version}"), "leg": "rocm",
        "size": 1000 * gfx.len(), "sha256": "", "toolchain": version, "files": files,
        "features": [{ "name": format!("kernels of {version}"), "works_on": [], "not_on": [] }],
        "promise": {
            "os": "linux", "arch": "x64", "backend": "rocm", "product": "programs", "gfx": gfx,
            "floor": { "glibc": glibc }, "strings": [], "weight_types": [],
        },
    })
}

fn plain(label: &str, size: u64) -> Value {
    json!({ "name": format!("{label}.zip"), "label": label, "size": size, "sha256": "" })
}

fn manifest(tag: &str, assets: &[Value]) -> String {
    json!({ "schema": 1, "tag": tag, "assets": assets }).to_string()
}

#[test]
fn every_kind_of_difference_is_shown() {
    let project = Project::empty();
    let old = rocm("7.13", &["gfx1030", "gfx1100"], "2.35", json!({ "sd-cli": 5, "gone.so": 1 }));
    let new = rocm("7.14", &["gfx1100"], "2.39", json!({ "sd-cli": 5 }));
    project.write("old.json", manifest("one", &[old, plain("lost", 3)]));
    project.write(&format!("dist/{MANIFEST_FILE}"), manifest("two", &[new, plain("added", 4)]));
    let diff = project.run(&["diff", "old.json", "dist", "--json"]).exits(0).json();
    let changes = diff["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["what"], it["old"], it["new"]]));
    let expected = json!([
        ["label", "rocm-7.13", "rocm-7.14"],
        ["size", 2000, 1000],
        ["GPU targets", ["gfx1030"], null],
        ["features", ["kernels of 7.13"], ["kernels of 7.14"]],
        ["floor", "glibc 2.35", "glibc 2.39"],
        ["toolchain", "7.13", "7.14"],
        ["file gone.so", 1, null],
        ["asset", 3, null],
        ["asset", null, 4],
    ]);
    assert_eq!(Value::from_iter(changes), expected);
    project.run(&["diff", "dist", "dist"]).exits(0).says("Differences: 0.");
    project.run(&["diff", "missing.json", "dist"]).exits(2).says("missing.json does not exist");
}

#[test]
fn a_tag_with_the_mirrors_manifest_is_compared_by_size() {
    let (project, github) = (Project::empty(), FakeGitHub::start());
    let theirs = manifest("theirs", &[plain("rocm-7.14", 900)]);
    github.add_release(
        "me/sd",
        "theirs",
        Timestamp::now(),
        &[(MANIFEST_FILE, theirs.as_bytes()), ("rocm-7.14.zip", b"bundle")],
    );
    project.write("ours.json", manifest("ours", &[rocm("7.14", &["gfx1100"], "2.39", json!({}))]));
    let diff = |tag| {
        let mut command = project.command(&["diff", tag, "ours.json", "--repo", "me/sd"]);
        Run::of(github.connect(&mut command).env("GITHUB_STEP_SUMMARY", "summary"))
    };
    diff("theirs").exits(0).says("(+100 bytes)").says("Only sizes were compared");
    assert!(project.read("summary").contains("| rocm-7.14 | size | 900 B |"));
    diff("unknown").exits(2).says("no release of me/sd");
}
