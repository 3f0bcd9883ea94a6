//! A public release stays whole while a leg is added to it.

use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};
use xtask::formats::{CHECKSUMS_FILE, MANIFEST_FILE};
use xtask::host::digest;

use super::{LABELS, NOTES, Scene, TAG, asset_name, visible};
use crate::fake_github::{Fault, Operation, Release, State};
use crate::harness::Run;

/// Each list of the public release is uncut, and names only bundles that are there. It also names
/// them all, unless a run was stopped among its renamings, and the list that does is pending.
#[track_caller]
pub fn assert_whole(state: &State) {
    let mut releases = state.releases.iter();
    let Some(release) = releases.find(|release| release.published_at.is_some()) else { return };
    let bundles = release.assets.iter().filter(|asset| asset.name.ends_with(".zip"));
    let mut hashes = Vec::from_iter(bundles.map(|zip| digest::sha256(release.content(&zip.name))));
    hashes.sort();
    for file in [MANIFEST_FILE, CHECKSUMS_FILE] {
        let mut is_complete = false;
        for asset in release.assets.iter().filter(|asset| asset.name.starts_with(file)) {
            let listed = asset.content.as_ref().and_then(|content| hashes_in(file, content));
            if asset.name == file {
                assert!(listed.as_ref().unwrap().iter().all(|hash| hashes.contains(hash)));
            }
            is_complete |= listed.as_ref() == Some(&hashes);
        }
        assert!(is_complete, "no {file} lists exactly the bundles");
    }
}

fn hashes_in(file: &str, content: &[u8]) -> Option<Vec<String>> {
    let text = str::from_utf8(content).ok()?;
    let mut hashes: Vec<String> = if file == MANIFEST_FILE {
        let manifest: Value = serde_json::from_str(text).ok()?;
        let assets = manifest["assets"].as_array()?.iter();
        assets.map(|asset| Some(asset["sha256"].as_str()?.to_owned())).collect::<Option<_>>()?
    } else {
        let lines = text.strip_suffix(".zip\n")?.lines();
        lines.map(|line| Some(line.get(..64)?.to_owned())).collect::<Option<_>>()?
    };
    hashes.sort();
    Some(hashes)
}

fn released_files(release: &Release) -> Vec<(String, Option<Vec<u8>>)> {
    let released = release.assets.iter().filter(|asset| !asset.name.contains("pending"));
    released.map(|asset| (asset.name.clone(), asset.content.clone())).collect()
}

#[test]
fn a_lasting_fault_changes_nothing_that_users_download() {
    let faults = [
        (Operation::Upload, Fault::Status(503, "Service Unavailable")),
        (Operation::Upload, Fault::Truncated),
        (Operation::Upload, Fault::Corrupted),
        (Operation::UpdateRelease, Fault::Status(500, "Server Error")),
        (Operation::RenameAsset, Fault::Status(500, "Server Error")),
    ];
    for (operation, fault) in faults {
        let scene = Scene::with_lost_leg();
        let before = released_files(&scene.releases()[0]);
        scene.github.fail_always(operation, fault);
        scene.publish().exits(1);
        assert_eq!(released_files(&scene.releases()[0]), before);
        scene.github.state().choose_fault = None;
        scene.publish().exits(0);
        assert_eq!(visible(&scene.assert_published().body), NOTES);
    }
}

#[test]
fn no_name_stays_free_if_renaming_stops_working() {
    for working in 1..5 {
        let scene = Scene::with_lost_leg();
        let mut renamings = 0;
        scene.github.state().choose_fault = Some(Box::new(move |operation| {
            renamings += u32::from(operation == Operation::RenameAsset);
            let fails = operation == Operation::RenameAsset && renamings > working;
            fails.then_some(Fault::Status(500, "Server Error"))
        }));
        scene.publish();
        let release = &scene.releases()[0];
        for file in [MANIFEST_FILE, CHECKSUMS_FILE] {
            assert!(hashes_in(file, release.content(file)).is_some());
        }
    }
}

#[test]
fn a_folder_that_was_assembled_before_another_addition_is_refused() {
    let scene = Scene::with_lost_leg();
    scene.publish().exits(0);
    let before = scene.releases();
    scene.assemble(&[LABELS[0], LABELS[1], "one", "two"]);
    scene.publish().exits(1).says(&format!("{} is on GitHub only", asset_name(LABELS[2])));
    assert_eq!(scene.releases(), before);
}

#[test]
fn a_second_run_at_any_moment_leaves_the_release_whole() {
    let scene = Scene::with_lost_leg();
    let other = Scene::new();
    other.assemble(&[LABELS[0], LABELS[1], "other"]);
    let before = scene.releases();
    for nth in 1.. {
        // The first run's request goes unanswered while the second run does all its work.
        let (sender, receiver) = mpsc::channel();
        let mut changes = 0;
        let mut state = scene.github.state();
        state.releases.clone_from(&before);
        state.choose_fault = Some(Box::new(move |operation| {
            use Operation::{DeleteAsset, RenameAsset, UpdateRelease, Upload};
            let is_change = matches!(operation, Upload | RenameAsset | DeleteAsset | UpdateRelease);
            changes += usize::from(is_change);
            (is_change && changes == nth)
                .then(|| sender.send(()).map(|()| Fault::RetryAfter(429, 1)))?
                .ok()
        }));
        drop(state);
        let codes = thread::scope(|scope| {
            let first = scope.spawn(|| {
                let code = scene.publish().code;
                scene.github.state().choose_fault = None;
                code
            });
            receiver.recv().ok()?;
            let second = Run::of(scene.github.connect(&mut other.command()));
            Some([first.join().unwrap(), second.code])
        });
        let Some(codes) = codes else { return assert!(nth > 10) };
        assert!(codes.contains(&Some(0)) && codes.contains(&Some(1)), "{nth}: {codes:?}");
        assert_whole(&scene.github.state());
        let release = &scene.releases()[0];
        for file in [MANIFEST_FILE, CHECKSUMS_FILE] {
            assert_eq!(hashes_in(file, release.content(file)).unwrap().len(), 3, "{nth}");
        }
    }
}

#[test]
fn an_addition_that_an_earlier_version_announced_is_finished() {
    let scene = Scene::with_lost_leg();
    let id = scene.releases()[0].id;
    let manifest: Value = serde_json::from_slice(&scene.content(MANIFEST_FILE)).unwrap();
    assert_eq!(manifest["tag"], TAG);
    let announcement = json!({ "manifest": manifest, "sbom": null }).to_string();
    let mut state = scene.github.state();
    state.release(id).assets.iter_mut().for_each(|asset| asset.label = None);
    state.attach(id, "sd-prebuilt-pending-01234567.json", announcement.as_bytes());
    state.attach(id, &asset_name(LABELS[2]), b"cut");
    state.attach(id, MANIFEST_FILE, b"{\"sche");
    drop(state);
    scene.publish().exits(0).says("updated in");
    scene.assert_published();
}
