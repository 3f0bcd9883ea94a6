//! `publish`, `verify` and `clean-artifacts`, run against the loopback GitHub.

mod additions;
mod artifacts;
mod chaos;
mod client;
mod faults;
mod folder;
mod leaks;
mod people;
mod refusals;
mod releases;
mod verify;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use xtask::formats::{CHECKSUMS_FILE, MANIFEST_FILE, NOTES_FILE, assembled};
use xtask::host::digest;

use crate::fake_github::{FakeGitHub, Fault, Operation, Release, TOKEN};
use crate::harness::{Project, Run};

const REPOSITORY: &str = "mirror/sd";
const TAG: &str = "master-700-abcdef0-u1234567";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const NOTES: &str = "Which download suits which GPU.";
const EARLIER_NOTES: &str = "Absent:\n- Windows";
const LABELS: [&str; 3] = ["Darwin-macOS-arm64", "Linux-Ubuntu-22.04-x86_64", "win-cpu-x64"];
/// The bundles, the manifest and the checksums.
const FILE_COUNT: usize = LABELS.len() + 2;

/// A folder as `assemble` leaves it, and a GitHub to publish it to.
struct Scene {
    project: Project,
    github: FakeGitHub,
}

impl Scene {
    fn new() -> Self {
        let scene = Self { project: Project::empty(), github: FakeGitHub::start() };
        scene.assemble(&LABELS);
        scene
    }

    /// The first two legs are public, and the folder has all three.
    fn with_lost_leg() -> Self {
        let scene = Self::new();
        scene.assemble(&LABELS[..2]);
        scene.project.write(&format!("dist/{NOTES_FILE}"), EARLIER_NOTES);
        scene.seal();
        scene.publish().exits(0);
        scene.github.state().allows_additions = true;
        scene.assemble(&LABELS);
        scene
    }

    fn assemble(&self, labels: &[&str]) {
        let mut assets = Vec::new();
        let mut checksums = String::new();
        for label in labels {
            let name = asset_name(label);
            let content = label.repeat(1000);
            self.project.write(&format!("dist/{name}"), &content);
            let sha256 = digest::sha256(content.as_bytes());
            checksums += &format!("{sha256}  {name}\n");
            let size = content.len();
            assets.push(json!({ "name": name, "label": label, "size": size, "sha256": sha256 }));
        }
        let manifest =
            json!({ "schema": 1, "tag": TAG, "source_commit": COMMIT, "assets": assets });
        self.project.write(&format!("dist/{MANIFEST_FILE}"), manifest.to_string());
        self.project.write(&format!("dist/{CHECKSUMS_FILE}"), checksums);
        self.project.write(&format!("dist/{NOTES_FILE}"), NOTES);
        self.seal();
    }

    /// Adds a draft that an earlier run left with these files, and returns its id.
    fn add_own_draft(&self, assets: &[(&str, &[u8])]) -> u64 {
        let earlier = Self::new();
        earlier.github.fail_always(Operation::Upload, Fault::Status(403, "Refused"));
        earlier.publish().exits(1);
        self.github.add_draft(REPOSITORY, TAG, assets);
        let mut state = self.github.state();
        let draft = state.releases.last_mut().unwrap();
        let Release { title, body, .. } = earlier.releases().remove(0);
        (draft.title, draft.body) = (title, body);
        draft.assets.iter_mut().for_each(|asset| asset.label = Some(asset.name.clone()));
        draft.id
    }

    fn seal(&self) {
        assembled::write(&self.project.path("dist"), &[]).unwrap();
    }

    fn edit_manifest(&self, edit: impl FnOnce(&mut Value)) {
        let path = format!("dist/{MANIFEST_FILE}");
        let mut manifest = serde_json::from_str(&self.project.read(&path)).unwrap();
        edit(&mut manifest);
        self.project.write(&path, manifest.to_string());
        self.seal();
    }

    fn command(&self) -> Command {
        let mut command = self.project.command(&["publish", "dist", "--repo", REPOSITORY]);
        self.github.connect(&mut command);
        command
    }

    #[track_caller]
    fn publish(&self) -> Run {
        let run = Run::of(self.command().arg("--verbose"));
        assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN), "{run:?}");
        run
    }

    fn content(&self, name: &str) -> Vec<u8> {
        fs::read(self.project.path(&format!("dist/{name}"))).unwrap()
    }

    fn releases(&self) -> Vec<Release> {
        self.github.state().releases.iter().filter(|release| release.tag == TAG).cloned().collect()
    }

    /// The names that were sent, in order of name.
    fn uploads(&self) -> Vec<String> {
        let state = self.github.state();
        let uploads = state.requests.iter().filter(|seen| seen.operation == Operation::Upload);
        let mut names: Vec<String> = uploads.filter_map(|seen| seen.name.clone()).collect();
        names.sort();
        names
    }

    fn is_whole(&self, release: &Release) -> bool {
        let names = LABELS.map(asset_name).into_iter();
        let names = names.chain([MANIFEST_FILE, CHECKSUMS_FILE].map(str::to_owned));
        let wanted: BTreeMap<_, _> =
            names.map(|it| (it.clone(), Some(self.content(&it)))).collect();
        let held = release.assets.iter().map(|asset| (asset.name.clone(), asset.content.clone()));
        release.assets.len() == FILE_COUNT && held.collect::<BTreeMap<_, _>>() == wanted
    }

    /// Exactly one release has the tag, and it is public and equal to the folder.
    #[track_caller]
    fn assert_published(&self) -> Release {
        let [release] = &self.releases()[..] else { panic!("{} releases", self.releases().len()) };
        assert!(release.published_at.is_some(), "it is still a draft");
        assert!(self.is_whole(release), "it differs from the folder");
        assert_eq!(self.github.state().offences, [""; 0]);
        release.clone()
    }

    #[track_caller]
    fn assert_nothing_public(&self) {
        assert!(self.releases().iter().all(|release| release.published_at.is_none()));
    }
}

fn asset_name(label: &str) -> String {
    format!("sd-{TAG}-bin-{label}.zip")
}

/// The text of a release as its page shows it.
fn visible(body: &str) -> String {
    let lines = body.lines().filter(|line| !line.is_empty() && !line.starts_with("<!--"));
    Vec::from_iter(lines).join("\n")
}
