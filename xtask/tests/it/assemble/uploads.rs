//! A release whose legs go to GitHub one by one, so that `publish` has only their JSON files.

use std::process::Command;

use xtask::formats::{MANIFEST_FILE, ProbeRecord};
use xtask::host::{digest, files};

use super::{Scene, edit_json};
use crate::fake_github::{FakeGitHub, Fault, Operation, Release};
use crate::harness::Run;
use crate::harness::fixture::{TAG, host_leg};

struct Night {
    scene: Scene,
    github: FakeGitHub,
}

impl Night {
    fn new() -> Self {
        let scene = Scene::planned();
        Self { scene, github: FakeGitHub::start() }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.scene.project.command(&Vec::from_iter(line.split(' ')));
        command.args(["--repo", "me/sd", "--plan", "planned/sd-plan.json"]);
        self.github.connect(&mut command);
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    fn upload_required(&self) {
        self.run(&format!("upload {} dist", host_leg())).exits(0);
    }

    /// Assembles from the JSON files alone, as the workflow's last job does.
    fn assemble(&self) -> Run {
        let project = &self.scene.project;
        files::recreate_folder(&project.path("results")).unwrap();
        for name in
            files::matching(&project.path("dist"), "*.{receipt,upload,probe,failure}.json").unwrap()
        {
            files::copy(&project.path("dist").join(&name), &project.path("results").join(&name))
                .unwrap();
        }
        self.run("assemble results --previous-release")
    }

    fn release(&self) -> Release {
        let [release] = self.github.state().releases.clone().try_into().unwrap();
        release
    }

    fn zips(&self) -> Vec<String> {
        let names = self.release().assets.into_iter().map(|asset| asset.name);
        names.filter(|name| name.contains(".zip") || name.contains(".sdlib")).collect()
    }
}

#[test]
fn each_bundle_travels_once_and_the_manifest_is_that_of_the_whole_folder() {
    let night = Night::new();
    night.github.state().listing_lag = 2;
    night.run("preflight").exits(0);
    night.upload_required();
    night.run("upload extra dist").exits(0);
    assert!(night.release().published_at.is_none() && night.zips().len() == 2);

    night.assemble().exits(0);
    night.run("publish results").exits(0);
    assert_eq!(night.github.count(Operation::Upload), 2 + 4);
    let release = night.release();
    assert!(release.published_at.is_some() && !release.body.contains("being built"));
    let whole = night.scene.project.run(&["assemble", "dist", "--repo", "me/sd"]);
    whole.exits(0);
    assert_eq!(release.content(MANIFEST_FILE), night.scene.text(MANIFEST_FILE).as_bytes());
    night.run("verify").exits(0);
}

#[test]
fn a_lost_upload_costs_one_leg_which_then_waits_under_a_pending_name() {
    let night = Night::new();
    night.upload_required();
    night.github.fail_once(Operation::Upload, Fault::Status(422, "Refused"));
    night.run("upload extra dist").exits(1);
    night.assemble().exits(0).says("neither in the folder nor uploaded");
    night.run("publish results").exits(0);

    night.github.state().allows_additions = true;
    night.run("preflight").exits(0);
    night.run("upload extra dist").exits(0);
    assert!(night.zips()[1].ends_with(".sd-pending"), "{:?}", night.zips());
    night.run("verify").exits(0);
    night.assemble().exits(0);
    night.run("publish results").exits(0);
    assert_eq!(night.zips()[1], files::name(&night.scene.optional));
    night.run("verify").exits(0);
}

#[test]
fn what_is_damaged_or_failed_its_probe_is_not_uploaded_and_a_rehearsal_sends_nothing() {
    let night = Night::new();
    let optional = &night.scene.optional;
    night.run("preflight --rehearse").exits(0);
    night.run("upload extra dist --rehearse").exits(0);
    assert!(night.github.state().requests.is_empty());

    night.upload_required();
    let sha256 = digest::sha256_file(optional).unwrap();
    let probe = ProbeRecord::path_beside(optional);
    let record =
        serde_json::json!({ "sha256": sha256, "passed": false, "device": "", "cpu_fallbacks": [] });
    files::write_json(&probe, &record).unwrap();
    night.run("upload extra dist").exits(1).says("failed `probe`");
    night.assemble().exits(0);
    assert!(night.scene.project.read(&format!("results/{MANIFEST_FILE}")).contains(&sha256));

    files::remove(&probe).unwrap();
    files::write(optional, "cut short").unwrap();
    night.run("upload extra dist").exits(1).says("changed after it was built");
    night.assemble().exits(0).says("changed after it was built");
    assert_eq!(night.zips().len(), 1);
}

#[test]
fn a_bundle_that_changes_in_the_draft_or_in_its_receipt_is_never_released() {
    let night = Night::new();
    night.upload_required();
    night.assemble().exits(0);
    night.github.state().releases[0].assets[0].content.as_mut().unwrap()[0] ^= 1;
    night.run("publish results").exits(1).says("no longer on GitHub as it was uploaded");
    assert!(night.release().published_at.is_none());

    let receipt = night.scene.required.with_added_extension("receipt.json");
    edit_json(&receipt, |receipt| receipt["sha256"] = "0".repeat(64).into());
    night
        .assemble()
        .exits(1)
        .says(&format!("{TAG} cannot be released"))
        .says("not what its receipt");
}
