//! `verify`, on releases like ours and like upstream's.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};
use xtask::build::pack;
use xtask::formats::{CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, SBOM_FILE};
use xtask::host::digest;

use super::{REPOSITORY, TAG, asset_name};
use crate::fake_github::{FakeGitHub, Fault, Operation};
use crate::harness::{Project, Run};

const ARM_LABEL: &str = "Linux-Ubuntu-24.04-aarch64";

/// A zip of two static Arm programs that need nothing, and do nothing.
fn bundle() -> Vec<u8> {
    let identity = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
    let (executable, aarch64, version, load, read_and_execute) = (2, 183, 1, 1, 5);
    let header = [executable, aarch64, version, 0].map(u16::to_le_bytes).concat();
    let entry_and_tables = [0x40_0000, 64, 120].map(u64::to_le_bytes).concat();
    let sizes = [0, 0, 64, 56, 1, 64, 2, 1].map(u16::to_le_bytes).concat();
    let segment = [load | read_and_execute << 32, 0, 0x40_0000, 0x40_0000, 120, 120, 1 << 16];
    let segment = segment.map(u64::to_le_bytes).concat();
    // The null section, and a table of section names that holds only the empty one.
    let sections = [[0; 8], [3 << 32, 0, 0, 120, 1, 0, 1, 0]].concat();
    let sections: Vec<u8> = sections.into_iter().flat_map(u64::to_le_bytes).collect();
    let program = [&identity[..], &header, &entry_and_tables, &sizes, &segment, &sections].concat();

    let project = Project::empty();
    project.write("bundle/sd-cli", &program);
    project.write("bundle/sd-server", &program);
    project.write("bundle/LICENSE", "MIT");
    pack::folder(&project.path("bundle"), &project.path("bundle.zip")).unwrap();
    fs::read(project.path("bundle.zip")).unwrap()
}

fn github_with(assets: &[(&str, &[u8])]) -> FakeGitHub {
    let github = FakeGitHub::start();
    github.add_release(REPOSITORY, TAG, Timestamp::now(), assets);
    github
}

fn manifest(name: &str, content: &[u8]) -> Value {
    let asset = json!({ "name": name, "size": content.len(), "sha256": digest::sha256(content) });
    json!({ "schema": 1, "tag": TAG, "assets": [asset] })
}

/// As a user: without a token.
fn verify(github: &FakeGitHub, arguments: &[&str]) -> Run {
    let project = Project::empty();
    let mut command = project.command(&["verify", "--repo", REPOSITORY]);
    Run::of(github.connect(&mut command).env_remove("GITHUB_TOKEN").args(arguments))
}

#[test]
fn a_sound_release_passes_and_shows_the_picks() {
    let (name, bundle) = (asset_name(ARM_LABEL), bundle());
    let (manifest, sha256) = (manifest(&name, &bundle).to_string(), digest::sha256(&bundle));
    let checksums = format!("{sha256}  {name}\n");
    let github = github_with(&[
        (&name, &bundle),
        (MANIFEST_FILE, manifest.as_bytes()),
        (CHECKSUMS_FILE, checksums.as_bytes()),
    ]);
    github.fail_once(Operation::StorageDownload, Fault::CutReply);
    verify(&github, &[]).exits(0).says(&sha256).says(&format!("passed: {TAG}"));

    let report = verify(&github, &["--tag", TAG, "--json"]).exits(0).json();
    assert_eq!((&report["passed"], &report["problems"]), (&json!(true), &json!([])));
    let pick =
        json!({ "studio": "2026.8.19", "host": "linux arm64 cpu", "asset": name, "suits": true });
    assert_eq!(report["picks"][0], pick);
    assert_eq!(report["assets"][0]["gate"]["passed"], true);
}

#[test]
fn a_download_is_held_to_every_hash_that_is_stated() {
    let (name, bundle) = (asset_name(ARM_LABEL), bundle());
    let wrong = digest::sha256(b"something else");
    let (hashes, checksums) = (json!({ &name: wrong }).to_string(), format!("{wrong} *{name}\r\n"));
    let manifest = manifest(&name, b"something else").to_string();
    let github = github_with(&[
        (&name, &bundle),
        (MANIFEST_FILE, manifest.as_bytes()),
        (HASHES_FILE, hashes.as_bytes()),
        (CHECKSUMS_FILE, checksums.as_bytes()),
    ]);
    let mut run = verify(&github, &[]).exits(1).says(&format!("{MANIFEST_FILE} says 14"));
    for file in [MANIFEST_FILE, HASHES_FILE, CHECKSUMS_FILE] {
        run = run.says(&format!("but {file} says {wrong}"));
    }

    let github = github_with(&[(&name, &bundle)]);
    github.fail_once(Operation::StorageDownload, Fault::Corrupted);
    verify(&github, &[]).exits(1).says(&format!("but GitHub says {}", digest::sha256(&bundle)));
}

#[test]
fn a_manifest_that_disagrees_with_the_listing_fails() {
    let mut manifest = manifest("absent.zip", b"absent");
    manifest["tag"] = "another-tag".into();
    let github = github_with(&[
        (&asset_name(ARM_LABEL), &bundle()),
        (MANIFEST_FILE, manifest.to_string().as_bytes()),
        (HASHES_FILE, b"not JSON"),
    ]);
    (verify(&github, &[]).exits(1).says("lists absent.zip, which is missing"))
        .says("belongs to another-tag")
        .says("yet an installer could pick it")
        .says(&format!("cannot understand {HASHES_FILE}"));
}

#[test]
fn a_bundle_that_fails_the_gate_or_cannot_be_had_fails_the_release() {
    let github = github_with(&[(&asset_name(&format!("{ARM_LABEL}-vulkan")), &bundle())]);
    verify(&github, &[]).exits(1).says("has no vulkan backend");
    github.fail_always(Operation::PublicDownload, Fault::Status(404, "Not Found"));
    verify(&github, &[]).exits(1).says("error: cannot download");
}

#[test]
fn a_pick_that_does_not_suit_its_host_fails() {
    // The tag's "x64" makes Studio take an Arm build for an x86-64 one.
    let github = github_with(&[(&format!("sd-fix-x64-bin-{ARM_LABEL}.zip"), &bundle())]);
    verify(&github, &[]).exits(1).says("on linux x64 cpu picks sd-fix-x64");
    verify(&github_with(&[("notes.txt", b"text")]), &[]).exits(1).says("would pick no asset");
}

#[test]
fn a_release_like_upstreams_passes_with_the_gaps_named() {
    let github = github_with(&[
        ("sd-master-abcdef0-bin-Linux-Ubuntu-24.04-aarch64.zip", &bundle()),
        ("cudart-sd-bin-win-cu12-x64.zip", b"NVIDIA's libraries"),
    ]);
    github.state().hides_digests = true;
    verify(&github, &[]).exits(0).says("not checked: its hash").says("not checked: its contents");
}

#[test]
fn a_separate_cuda_runtime_is_left_to_the_host() {
    let runtime_of = |assets: &[(&str, &[u8])]| {
        let report = verify(&github_with(assets), &["--only", "sd-*", "--json"]).json();
        report["assets"][0]["gate"]["promise"]["runtime"].clone()
    };
    let (cuda, cudart) = ("sd-master-abcdef0-bin-win-cuda12-x64.zip", "cudart-win-cu12-x64.zip");
    assert_eq!(runtime_of(&[(cuda, &bundle())]), "bundled");
    assert_eq!(runtime_of(&[(cuda, &bundle()), (cudart, b"libraries")]), "host");
}

#[test]
fn only_downloads_what_matches_and_says_what_it_left() {
    let broken = asset_name("win-cpu-x64");
    let github = github_with(&[(&asset_name(ARM_LABEL), &bundle()), (&broken, b"no zip")]);
    verify(&github, &["--only", "*LINUX*"]).exits(0).says(&format!("not checked: {broken}"));
    assert_eq!(github.count(Operation::StorageDownload), 1);
    verify(&github, &["--only", "*rocm*"]).exits(2).says("matches none").says(&broken);
    verify(&github, &[]).exits(1);
}

#[test]
fn a_draft_is_no_release() {
    let github = FakeGitHub::start();
    github.add_draft(REPOSITORY, TAG, &[]);
    verify(&github, &[]).exits(1).says("has no published release");
    verify(&github, &["--tag", TAG]).exits(1).says(&format!("tagged {TAG}"));
}

#[test]
fn missing_cut_or_incomplete_metadata_fails() {
    let name = asset_name(ARM_LABEL);
    let bundle = bundle();
    let sha256 = digest::sha256(&bundle);
    let mut manifest = manifest(&name, &bundle);
    manifest["assets"][0]["leg"] = "arm".into();
    let texts = [
        (MANIFEST_FILE, manifest.to_string()),
        (HASHES_FILE, json!({ &name: sha256 }).to_string()),
        (CHECKSUMS_FILE, format!("{sha256}  {name}\n")),
        (SBOM_FILE, "{}".to_owned()),
    ];
    let verify_with = |file: &str, text: Option<&str>| {
        let others = texts.iter().filter(|(other, _)| *other != file);
        let mut assets = Vec::from_iter(others.map(|(other, text)| (*other, text.as_bytes())));
        assets.extend(text.map(|text| (file, text.as_bytes())));
        assets.push((&name, &bundle));
        verify(&github_with(&assets), &[])
    };
    verify_with("KEYS.asc", Some("a person's file")).exits(0);
    for (file, _) in &texts {
        verify_with(file, None).exits(1).says(&format!("{file} is missing"));
    }
    for (file, text) in &texts[..3] {
        verify_with(file, Some(&text[..text.len() - 5])).exits(1).says(file);
    }
    verify_with(HASHES_FILE, Some("{}")).exits(1).says(&format!("{HASHES_FILE} lacks {name}"));
    verify_with(CHECKSUMS_FILE, Some("\n")).exits(1).says("SHA256SUMS lacks");
}

#[test]
fn an_asset_for_a_platform_that_the_gate_does_not_know_is_not_checked() {
    let (name, android, bundle) = (asset_name(ARM_LABEL), asset_name("android-arm64"), bundle());
    let github = github_with(&[(&name, &bundle), (&android, &bundle)]);
    verify(&github, &[]).exits(0).says("not checked: the gate judges x64 and arm64 builds");
}
