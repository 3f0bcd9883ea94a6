//! `assemble`, on real bundles: this machine's leg, and its library as an optional second leg.

mod configuration;
mod diff;
mod losses;
mod own_tags;
mod plan;
mod recovery;
mod released;
mod uploads;

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};
use xtask::formats::{CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, NOTES_FILE, SBOM_FILE};
use xtask::formats::{ProbeRecord, Receipt};
use xtask::host::{digest, files};

use crate::fake_github::FakeGitHub;
use crate::harness::fixture::{PATH, TAG, host_leg};
use crate::harness::{Project, Run};

struct Scene {
    project: Project,
    required: PathBuf,
    optional: PathBuf,
}

impl Scene {
    fn new() -> Self {
        let project = Self::project();
        project.build(&[]).exits(0);
        project.build(&["extra"]).exits(0);
        Self::of(project)
    }

    /// Built from the plan in the folder `planned`.
    fn planned() -> Self {
        let project = Self::project();
        project.run(&["source", "--source", "source", "--tag", TAG, "--out", "planned"]).exits(0);
        for leg in [&host_leg(), "extra"] {
            let mut build = project.command(&["build-leg", leg, "--plan", "planned/sd-plan.json"]);
            Run::of(build.env("PATH", &*PATH)).exits(0);
        }
        Self::of(project)
    }

    fn project() -> Project {
        let (project, id) = (Project::with_source(), host_leg());
        project.keep_legs(&[&id]);
        let leg = project.read("targets.toml").split_once("[[leg]]").unwrap().1.to_owned();
        let library =
            leg.replace(&id, "extra").replace("required", "product = \"library\"\nrelease");
        project.append("targets.toml", &format!("[[leg]]{library}"));
        project
    }

    fn of(project: Project) -> Self {
        let [required, optional] = project.assets().try_into().unwrap();
        Self { project, required, optional }
    }

    fn assemble(&self) -> Run {
        self.project.run(&["assemble", "dist"])
    }

    fn json(&self, name: &str) -> Value {
        files::read_json(&self.project.path("dist").join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        self.project.read(&format!("dist/{name}"))
    }

    #[track_caller]
    fn assert_refused(&self, message: &str) {
        self.assemble().exits(1).says(message);
        self.project.run(&["publish", "dist", "--dry-run"]).exits(1);
    }
}

fn edit_json(path: &std::path::Path, edit: impl FnOnce(&mut Value)) {
    let mut value = files::read_json(path).unwrap();
    edit(&mut value);
    files::write_json(path, &value).unwrap();
}

#[test]
fn the_metadata_is_the_mirrors_schema_and_is_reproducible() {
    let scene = Scene::new();
    scene.assemble().exits(0);
    let (manifest, name) = (scene.json(MANIFEST_FILE), files::name(&scene.required));
    let sha256 = digest::sha256_file(&scene.required).unwrap();
    for key in
        ["upstream_tag", "patches", "source_repo", "source_commit", "publish_repo", "generated_at"]
    {
        assert!(manifest.get(key).is_some(), "{key}");
    }
    assert_eq!((&manifest["schema"], &manifest["tag"]), (&json!(1), &json!(TAG)));
    assert_eq!(
        [&manifest["assets"][0]["name"], &manifest["assets"][0]["sha256"]],
        [&name, &sha256].map(|it| json!(it)).each_ref()
    );
    assert_eq!(manifest["assets"][0]["size"], scene.required.metadata().unwrap().len());
    assert_eq!(scene.json(HASHES_FILE)[&name], sha256);
    assert!(scene.text(CHECKSUMS_FILE).starts_with(&format!("{sha256}  {name}\n")));
    assert_eq!(scene.json(SBOM_FILE)["components"][0]["hashes"][0]["content"], sha256);
    assert!(scene.text(NOTES_FILE).contains("| not run |"));
    scene.project.run(&["publish", "dist", "--dry-run"]).exits(0).says(SBOM_FILE);

    scene.assemble().exits(0);
    assert_eq!(scene.json(MANIFEST_FILE), manifest);
}

#[test]
fn a_bad_optional_leg_is_dropped_and_a_bad_required_one_refused() {
    let scene = Scene::new();
    fs::write(&scene.optional, "cut short").unwrap();
    scene.assemble().exits(0).says("the release lacks extra: it changed after it was built");
    assert_eq!(scene.json(MANIFEST_FILE)["assets"].as_array().unwrap().len(), 1);
    assert!(
        scene.text(NOTES_FILE).contains("## Absent from this release") && scene.optional.exists()
    );

    scene.project.add_to_leg(&host_leg(), "size_budget_mib = 0");
    scene.assert_refused("fails the gate");
    files::remove(&Receipt::path_beside(&scene.required)).unwrap();
    scene.assert_refused("receipt cannot be read");
    files::remove(&scene.required).unwrap();
    scene.assert_refused("is required, but it was not built");
}

#[test]
fn a_mixed_or_local_only_folder_is_refused_whole() {
    let scene = Scene::new();
    let receipt = Receipt::path_beside(&scene.optional);
    edit_json(&receipt, |it| it["bundle"]["local_only"] = json!(["built for gfx1100 alone"]));
    scene.assert_refused("local-only build cannot be released");

    scene.project.append("source/LICENSE", "another tree under the same tag");
    scene.project.build(&["extra"]).exits(0);
    scene.assert_refused("mixed tag or commit");
}

#[test]
fn a_receipt_cannot_hide_what_the_bundle_says() {
    let scene = Scene::new();
    edit_json(&Receipt::path_beside(&scene.required), |it| {
        it["bundle"]["toolchain"] = json!("other")
    });
    scene.assert_refused("differs from the record inside it");
}

#[test]
fn final_names_that_studio_would_not_pick_are_refused() {
    let project = Project::with_source();
    project.keep_legs(&[&host_leg()]);
    let label =
        project.read("targets.toml").lines().find(|it| it.starts_with("label")).unwrap().to_owned();
    project.edit("targets.toml", &label, "label = \"mine\"");
    project.build(&[]).exits(0);
    project.run(&["assemble", "dist"]).exits(1).says("picks nothing");
}

#[test]
fn a_probe_vouches_only_for_the_bytes_that_it_ran() {
    let scene = Scene::new();
    let record = |sha256, passed| {
        let record = ProbeRecord {
            sha256,
            passed,
            device: "Some <GPU>".to_owned(),
            cpu_fallbacks: Vec::new(),
        };
        files::write_json(&ProbeRecord::path_beside(&scene.required), &record).unwrap();
    };
    let sha256 = digest::sha256_file(&scene.required).unwrap();
    record(digest::sha256(b"other"), true);
    scene.assemble().exits(0).says("is about other bytes");
    assert_eq!(scene.json(MANIFEST_FILE)["assets"][0]["ran_on"], Value::Null);
    record(sha256.clone(), true);
    scene.assemble().exits(0);
    assert!(scene.text(NOTES_FILE).contains("| Some &lt;GPU&gt; |"));
    record(sha256, false);
    scene.assert_refused("failed `probe`");
}

#[test]
fn losses_against_the_previous_release_are_reported() {
    let scene = Scene::new();
    scene.assemble().exits(0);
    let mut previous = scene.json(MANIFEST_FILE);
    previous["assets"][0]["label"] = json!("before-an-sdk-bump");
    previous["assets"][0]["promise"]["backend"] = json!("rocm");
    previous["assets"][0]["promise"]["gfx"] = json!(["gfx1030"]);
    previous["assets"][0]["promise"]["floor"] =
        json!({ "glibc": "1", "windows": "1", "macos": "1" });
    previous["assets"][1] = json!({ "name": "old.zip", "label": "gone", "size": 1, "sha256": "" });
    scene.project.write("previous.json", previous.to_string());
    let github = FakeGitHub::start();
    github.add_release(
        "me/sd",
        "old",
        Timestamp::now(),
        &[(MANIFEST_FILE, previous.to_string().as_bytes())],
    );

    for source in [&["--previous", "previous.json"][..], &["--repo", "me/sd", "--previous-release"]]
    {
        let run =
            Run::of(github.connect(scene.project.command(&["assemble", "dist"]).args(source)));
        run.exits(0).says("lost asset: old.zip").says("no longer serves gfx1030").says("up from 1");
        assert_eq!(scene.json(MANIFEST_FILE)["regressions"].as_array().unwrap().len(), 3);
    }
    let mut which = scene.project.command(&["which", "RX 6800", "--repo", "me/sd"]);
    Run::of(github.connect(&mut which)).exits(0).says(&files::name(&scene.required));
}

#[test]
fn what_the_build_could_not_run_reaches_the_manifest_and_the_notes() {
    let scene = Scene::new();
    let line = "loading the plugin, as this machine has no driver";
    edit_json(&Receipt::path_beside(&scene.required), |it| it["not_checked"] = json!([line]));
    scene.assemble().exits(0);
    assert!(scene.text(MANIFEST_FILE).contains(line) && scene.text(NOTES_FILE).contains(line));
}

#[test]
fn a_failed_probe_holds_for_the_same_bytes_through_publish_and_a_rebuild() {
    let scene = Scene::new();
    scene.assemble().exits(0);
    let sha256 = digest::sha256_file(&scene.required).unwrap();
    let failed = json!({ "sha256": sha256, "passed": false, "device": "", "cpu_fallbacks": [] });
    files::write_json(&ProbeRecord::path_beside(&scene.required), &failed).unwrap();
    scene.project.run(&["publish", "dist", "--dry-run"]).exits(1).says("has failed `probe`");
    scene.project.build(&[]).exits(0);
    scene.assert_refused("failed `probe`");
}

#[test]
fn assembling_again_after_publishing_gives_the_same_manifest() {
    let scene = Scene::new();
    let earlier = json!({ "schema": 1, "tag": "old", "assets": [{ "name": "lost.zip", "size": 1, "sha256": "0" }] });
    scene.project.write("earlier.json", earlier.to_string());
    let against = |previous| {
        scene.project.run(&["assemble", "dist", "--previous", previous]).exits(0).says("lost.zip");
        scene.text(MANIFEST_FILE)
    };
    let first = against("earlier.json");
    scene.project.write("published.json", &first);
    assert_eq!(against("published.json"), first);
}
