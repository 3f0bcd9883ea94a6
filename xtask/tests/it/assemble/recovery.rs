//! A release that went public without its optional leg, and the runs that follow.

use std::mem;
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use wait_timeout::ChildExt;
use xtask::formats::{MANIFEST_FILE, METADATA_FILES};
use xtask::formats::{ProbeRecord, Receipt};
use xtask::host::{digest, files};

use super::Scene;
use crate::fake_github::{FakeGitHub, Fault, Operation, Release};
use crate::harness::Run;
use crate::harness::fixture::{TAG, host_leg};

const REPOSITORY: &str = "me/sd";

struct Nights {
    scene: Scene,
    github: FakeGitHub,
}

impl Nights {
    /// The required leg is published from `dist`. The optional one waits in `later`.
    fn new() -> Self {
        let nights = Self { scene: Scene::new(), github: FakeGitHub::start() };
        let Scene { project, optional, .. } = &nights.scene;
        for path in [optional, &Receipt::path_beside(optional)] {
            files::move_file(path, &project.path("later").join(files::name(path))).unwrap();
        }
        nights.release_from("dist").exits(0).says("published in");
        nights.github.state().allows_additions = true;
        nights
    }

    fn run(&self, arguments: &[&str]) -> Run {
        Run::of(
            self.github.connect(self.scene.project.command(arguments).args(["--repo", REPOSITORY])),
        )
    }

    #[track_caller]
    fn release_from(&self, folder: &str) -> Run {
        self.run(&["assemble", folder, "--tag", TAG, "--previous-release"]).exits(0);
        self.run(&["publish", folder])
    }

    fn source(&self) -> Run {
        self.run(&["source", "--source", "source", "--out", "out", "--tag", TAG, "--json"]).exits(0)
    }

    fn release(&self) -> Release {
        self.github.state().releases.iter().find(|release| release.tag == TAG).unwrap().clone()
    }

    /// Publishes `later`, and kills the tool at the request that changes something for the `nth` time.
    fn publish_until(&self, nth: usize, fault: Fault) -> bool {
        let mut changes = 0;
        self.github.state().choose_fault = Some(Box::new(move |operation| {
            let is_change = matches!(
                operation,
                Operation::Upload
                    | Operation::RenameAsset
                    | Operation::DeleteAsset
                    | Operation::UpdateRelease
            );
            changes += usize::from(is_change);
            (is_change && changes == nth).then(|| fault.clone())
        }));
        let mut command = self.scene.project.command(&["publish", "later", "--repo", REPOSITORY]);
        let mut child = self
            .github
            .connect(&mut command)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let was_killed = loop {
            if mem::take(&mut self.github.state().wants_kill) {
                break child.kill().and_then(|()| child.wait()).is_ok();
            }
            if let Some(status) = child.wait_timeout(Duration::from_millis(2)).unwrap() {
                assert!(status.success());
                break false;
            }
        };
        self.github.state().choose_fault = None;
        was_killed
    }
}

fn contents(release: &Release) -> Vec<(String, Option<Vec<u8>>)> {
    let mut contents =
        Vec::from_iter(release.assets.iter().map(|it| (it.name.clone(), it.content.clone())));
    contents.sort();
    contents
}

#[test]
fn only_the_lost_leg_is_wanted_and_the_result_equals_a_whole_first_release() {
    let nights = Nights::new();
    let bundle = nights.release().assets.into_iter().find(|it| it.name.ends_with(".zip")).unwrap();
    let source = nights.source().json();
    assert_eq!((&source["wanted"], &source["published"]), (&json!(true), &json!([host_leg()])));
    nights.release_from("dist").exits(0).says("already published, and identical");
    nights.github.add_release(REPOSITORY, "newer", Timestamp::now(), &[]);

    nights.release_from("later").exits(0).says("updated in");
    let release = nights.release();
    assert!(release.assets.contains(&bundle) && !release.body.contains("Absent"));
    assert_eq!(nights.github.state().latest, None, "it must not become the latest again");
    assert_eq!(nights.source().json()["wanted"], false);
    nights.release_from("later").exits(0).says("identical");

    let project = &nights.scene.project;
    crate::harness::copy_folder(&project.path("later"), &project.path("dist"));
    nights.run(&["assemble", "dist"]).exits(0);
    for name in METADATA_FILES {
        assert_eq!(String::from_utf8_lossy(release.content(name)), nights.scene.text(name));
    }
    assert_eq!(release.assets.len(), 2 + METADATA_FILES.len());
}

#[test]
fn after_a_kill_at_any_point_the_next_run_finishes_the_addition() {
    let nights = Nights::new();
    let before = nights.github.state().releases.clone();
    let bundle = before[0].assets.iter().find(|it| it.name.ends_with(".zip")).unwrap();
    nights.release_from("later").exits(0);
    let (whole, mut kills) = (nights.release(), 0);
    for fault in [Fault::KillAfter, Fault::KillDuring] {
        for nth in 1.. {
            nights.github.state().releases.clone_from(&before);
            nights.run(&["assemble", "later", "--previous-release"]).exits(0);
            if !nights.publish_until(nth, fault.clone()) {
                break;
            }
            kills += 1;
            // The next night has only the legs that `source` asks for.
            let source = nights.source().json();
            if source["wanted"] == true {
                let is_there = source["published"].as_array().unwrap().contains(&json!("extra"));
                nights.release_from(if is_there { "empty" } else { "later" }).exits(0);
            }
            let release = nights.release();
            assert!(
                contents(&release) == contents(&whole) && release.body == whole.body,
                "{fault:?} {nth}"
            );
            assert!(release.assets.contains(bundle));
        }
    }
    assert!(kills > 20);
}

#[test]
fn a_damaged_upload_is_replaced_but_a_published_bundle_never_is() {
    let nights = Nights::new();
    nights.run(&["assemble", "later", "--previous-release"]).exits(0);
    assert!(!nights.publish_until(2, Fault::Corrupted));
    nights.run(&["verify"]).exits(0);

    // A rebuild gives other bytes, as a signed one always does.
    let (release, project) = (nights.release(), &nights.scene.project);
    Run::of(project.build_command(&[]).env("CXXFLAGS", "-fno-ident")).exits(0);
    nights.release_from("dist").exits(0).says("identical");
    nights.run(&["assemble", "dist"]).exits(0);
    nights.run(&["publish", "dist"]).exits(1).says("never altered");
    assert_eq!(nights.release(), release);
}

#[test]
fn bytes_that_failed_a_probe_stay_out_on_later_nights() {
    let nights = Nights::new();
    let asset = nights.scene.project.path("later").join(files::name(&nights.scene.optional));
    let sha256 = digest::sha256_file(&asset).unwrap();
    for passed in [false, true] {
        let record =
            json!({ "sha256": sha256, "passed": passed, "device": "", "cpu_fallbacks": [] });
        files::write_json(&ProbeRecord::path_beside(&asset), &record).unwrap();
        nights.release_from("later").exits(0);
        let manifest: Value =
            serde_json::from_slice(nights.release().content(MANIFEST_FILE)).unwrap();
        assert_eq!(manifest["absent"][0]["failed_probes"], json!([sha256]));
    }
}

#[test]
fn an_immutable_release_is_left_alone_and_a_new_tag_is_offered() {
    let nights = Nights::new();
    nights.github.state().has_immutable_releases = true;
    let (before, offer) = (nights.release(), format!("`tag` set to {TAG}-u"));
    assert_eq!(nights.source().says("immutable").says(&offer).json()["wanted"], false);
    nights.release_from("later").exits(1).says("immutable").says(&offer);
    assert_eq!(nights.release(), before);
}

#[test]
fn another_configuration_gets_a_new_tag_and_cannot_add_to_the_old_one() {
    let nights = Nights::new();
    let project = &nights.scene.project;
    let tag = || {
        nights.run(&["source", "--source", "source", "--out", "out", "--json"]).exits(0).json()["tag"].clone()
    };
    let derived = tag();
    let published = String::from_utf8_lossy(nights.release().content(MANIFEST_FILE))
        .replace(TAG, derived.as_str().unwrap());
    let bundle = files::name(&nights.scene.required).replace(TAG, derived.as_str().unwrap());
    let assets = [(MANIFEST_FILE, published.as_bytes()), (&bundle, b"bundle")];
    nights.github.add_release(REPOSITORY, derived.as_str().unwrap(), Timestamp::now(), &assets);
    project.add_to_leg(&host_leg(), "timeout_minutes = 7");
    assert_eq!(tag(), derived);

    project.add_to_leg(&host_leg(), "defines = { GGML_LTO = 'ON' }");
    let renamed = tag();
    assert!(renamed != derived && renamed == tag());
    nights
        .run(&["assemble", "later", "--previous-release"])
        .exits(1)
        .says("another configuration")
        .says("GGML_LTO");
    nights
        .run(&["source", "--source", "source", "--out", "out", "--tag", TAG])
        .exits(1)
        .says("choose another tag");
}

#[test]
fn a_schedule_publishes_only_in_the_configured_repository() {
    let (project, github) = (crate::harness::Project::with_source(), FakeGitHub::start());
    let wanted = |event, repository| {
        let mut command =
            project.command(&["source", "--source", "source", "--allow-skip", "--json"]);
        command.args(["--repo", repository]).env("GITHUB_EVENT_NAME", event);
        Run::of(github.connect(&mut command)).exits(0).json()["wanted"] == true
    };
    assert!(!wanted("schedule", REPOSITORY) && wanted("workflow_dispatch", REPOSITORY));
    assert!(wanted("schedule", "UnslothAI/stable-diffusion.cpp"));
}

#[test]
fn a_last_release_that_cannot_be_read_is_an_error() {
    let nights = Nights::new();
    nights.github.fail_always(Operation::StorageDownload, Fault::Status(500, "Server Error"));
    let run = nights.run(&["assemble", "dist", "--previous-release"]);
    run.exits(1).says("cannot compare with the last release");
    nights.run(&["publish", "dist"]).exits(1).says("has not passed");
}

#[test]
fn a_release_whose_files_and_notes_have_no_mark_of_ours_is_added_to() {
    let nights = Nights::new();
    let id = nights.release().id;
    let mut state = nights.github.state();
    state.release(id).body = format!("Mine.\n{}", nights.scene.text("release-notes.md"));
    state.release(id).assets.iter_mut().for_each(|asset| asset.label = None);
    drop(state);
    nights.release_from("later").exits(0).says("updated in");
    let body = nights.release().body;
    assert!(body.starts_with("Mine.\n") && !body.contains("Absent"), "{body}");
    nights.run(&["verify"]).exits(0);
}
