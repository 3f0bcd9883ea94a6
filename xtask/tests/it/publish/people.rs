//! What a person has made or changed on GitHub survives `publish`.

use jiff::Timestamp;
use xtask::formats::{CHECKSUMS_FILE, MANIFEST_FILE, NOTES_FILE};

use super::{EARLIER_NOTES, LABELS, NOTES, REPOSITORY, Scene, TAG, asset_name, visible};
use crate::fake_github::{Fault, Operation, Release, State};
use crate::harness::Run;

type Change = fn(&mut State, u64);
type TextEdit = fn(&str) -> String;

fn public(scene: &Scene) -> Release {
    scene.releases().into_iter().find(|release| release.published_at.is_some()).unwrap()
}

#[test]
fn a_persons_draft_stays_as_it_is_beside_our_release() {
    let drafts: [&[(&str, &[u8])]; 3] = [&[], &[("mine.zip", b"1")], &[(CHECKSUMS_FILE, b"2")]];
    for assets in drafts {
        let scene = Scene::new();
        scene.github.add_draft(REPOSITORY, TAG, assets);
        let theirs = scene.releases().remove(0);
        scene.publish().exits(0).says("may hold a person's work");
        assert_eq!(scene.releases()[0], theirs);
        assert!(scene.is_whole(&public(&scene)));
    }
}

#[test]
fn what_a_person_adds_to_our_draft_is_released_with_it() {
    let scene = Scene::new();
    let id = scene.add_own_draft(&[]);
    let mut state = scene.github.state();
    state.attach(id, "KEYS.asc", b"key");
    state.release(id).title = "My title".to_owned();
    state.release(id).body.insert_str(0, "Before.\n");
    state.release(id).body += "\nAfter.";
    drop(state);
    scene.project.write(&format!("dist/{NOTES_FILE}"), "Newer notes.");
    scene.seal();
    scene.publish().exits(0);
    let release = public(&scene);
    assert_eq!((release.id, &*release.title), (id, "My title"));
    assert_eq!(visible(&release.body), "Before.\nNewer notes.\nAfter.");
    assert_eq!(release.content("KEYS.asc"), b"key");
}

#[test]
fn our_draft_is_left_if_a_persons_file_is_in_the_way() {
    for name in [CHECKSUMS_FILE, "sha256sums", &asset_name(LABELS[0]), "ungated.zip"] {
        let scene = Scene::new();
        let id = scene.add_own_draft(&[]);
        scene.github.state().attach(id, name, b"theirs");
        let before = scene.releases().remove(0);
        scene.publish().exits(0);
        assert_eq!(scene.releases()[0], before);
        assert!(scene.is_whole(&public(&scene)));
    }
}

#[test]
fn a_duplicate_draft_that_a_person_touched_is_not_deleted() {
    let changes: [Change; 4] = [
        |state, id| state.release(id).title += " (do not use)",
        |state, id| state.release(id).body += "\nMine.",
        |state, id| state.release(id).body = state.release(id).body.replace("suits", "fits"),
        |state, id| drop(state.attach(id, "KEYS.asc", b"key")),
    ];
    for change in changes {
        let scene = Scene::new();
        scene.add_own_draft(&[(CHECKSUMS_FILE, b"1"), (MANIFEST_FILE, b"2")]);
        let id = scene.add_own_draft(&[]);
        change(&mut scene.github.state(), id);
        let before = scene.releases().remove(1);
        scene.publish().exits(0);
        assert_eq!(scene.releases()[1], before);
    }
}

#[test]
fn the_list_in_our_draft_vouches_for_an_earlier_build_without_labels() {
    let scene = Scene::new();
    scene.assemble(&[LABELS[0], "dropped"]);
    scene.github.fail_always(Operation::UpdateRelease, Fault::Status(422, "Refused"));
    scene.publish().exits(1);
    let mut state = scene.github.state();
    state.choose_fault = None;
    state.releases[0].assets.iter_mut().for_each(|asset| asset.label = None);
    state.releases[0].assets.retain(|asset| asset.name != MANIFEST_FILE);
    drop(state);
    scene.assemble(&LABELS);
    scene.publish().exits(0).says("resuming");
    scene.assert_published();
}

#[test]
fn a_draft_of_an_earlier_version_is_resumed() {
    let scene = Scene::new();
    let name = asset_name(LABELS[0]);
    scene.github.add_draft(REPOSITORY, TAG, &[(&name, &scene.content(&name))]);
    scene.github.state().releases[0].body = NOTES.to_owned();
    scene.publish().exits(0).says("resuming");
    assert_eq!(visible(&scene.assert_published().body), NOTES);
}

#[test]
fn an_addition_updates_our_notes_and_keeps_a_persons() {
    let edits: [(TextEdit, String); 4] = [
        (|body| format!("Before.\n{body}\nAfter."), format!("Before.\n{NOTES}\nAfter.")),
        (|body| body.replace('\n', "\r\n"), NOTES.to_owned()),
        (|body| body.replace("Windows", "Windows!"), format!("{EARLIER_NOTES}!\n{NOTES}")),
        (|_| "All mine.".to_owned(), format!("All mine.\n{NOTES}")),
    ];
    for (edit, expected) in edits {
        let scene = Scene::with_lost_leg();
        let Release { id, body, .. } = public(&scene);
        scene.github.state().release(id).body = edit(&body);
        let file = scene.github.state().attach(id, "by-hand.zip", b"theirs");
        scene.publish().exits(0).says("updated in");
        scene.publish().exits(0).says("identical");
        assert_eq!(visible(&public(&scene).body), expected);
        assert!(public(&scene).assets.contains(&file));
    }
}

#[test]
fn a_persons_file_with_a_name_that_an_addition_needs_is_not_replaced() {
    for name in [CHECKSUMS_FILE, MANIFEST_FILE, &asset_name(LABELS[2])] {
        let scene = Scene::with_lost_leg();
        let id = public(&scene).id;
        scene.github.state().attach(id, name, b"made by hand");
        let before = scene.releases();
        scene.publish().exits(1).says(name);
        assert_eq!(scene.releases(), before);
    }
}

#[test]
fn a_persons_public_release_gets_our_files_and_keeps_its_text() {
    let scene = Scene::new();
    scene.github.add_release(REPOSITORY, TAG, Timestamp::now(), &[]);
    scene.github.state().releases[0].body = "My changelog".to_owned();
    scene.github.state().allows_additions = true;
    scene.publish().exits(0);
    assert_eq!(visible(&scene.assert_published().body), format!("My changelog\n{NOTES}"));
}

#[test]
fn a_rehearsal_changes_nothing() {
    let scene = Scene::with_lost_leg();
    let before = scene.releases();
    Run::of(scene.command().arg("--rehearse")).exits(0).says("would publish");
    let mut command =
        scene.project.command(&["set-latest", TAG, "--repo", REPOSITORY, "--rehearse"]);
    Run::of(scene.github.connect(&mut command)).exits(0).says("would make");
    assert_eq!((scene.releases(), scene.github.count(Operation::UpdateRelease)), (before, 1));
}
