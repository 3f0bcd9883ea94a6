//! What `publish` does with what it finds on a GitHub that works.

use std::fs;

use jiff::Timestamp;
use xtask::formats::{CHECKSUMS_FILE, MANIFEST_FILE};

use super::{COMMIT, FILE_COUNT, LABELS, NOTES, REPOSITORY, Scene, TAG, asset_name, visible};
use crate::fake_github::{Operation, Release};
use crate::harness::Run;

#[test]
fn publishes_the_listed_files_and_nothing_else() {
    let scene = Scene::new();
    scene.project.write("dist/symbols.zip", "not listed");
    scene.publish().exits(0).says("symbols.zip is not in the manifest").says("published in");
    assert_eq!(visible(&scene.assert_published().body), NOTES);
    assert_eq!(scene.uploads().len(), FILE_COUNT);
}

#[test]
fn a_rerun_on_an_identical_release_succeeds_and_changes_nothing() {
    let scene = Scene::new();
    scene.publish().exits(0);
    let before = scene.assert_published();
    scene.publish().exits(0).says("already published");
    assert_eq!(scene.assert_published(), before);
}

#[test]
fn a_published_release_that_differs_is_left_alone() {
    let scene = Scene::new();
    let same_size = vec![b'x'; scene.content(CHECKSUMS_FILE).len()];
    let assets: [(&str, &[u8]); 2] = [(CHECKSUMS_FILE, &same_size), ("old.zip", b"old")];
    scene.github.add_release(REPOSITORY, TAG, Timestamp::now(), &assets);
    let before = scene.releases();
    (scene.publish().exits(1).says("never altered").says("old.zip is on GitHub only"))
        .says("SHA256SUMS on GitHub has SHA-256")
        .says("sd-prebuilt-manifest.json on GitHub is missing");
    assert_eq!(scene.releases(), before);
}

#[test]
fn resumes_a_draft_on_a_later_page_and_sends_only_what_is_missing_or_wrong() {
    let scene = Scene::new();
    for number in 0..7 {
        scene.github.add_draft(REPOSITORY, &format!("other-{number}"), &[]);
    }
    let [good, altered, absent] = LABELS.map(asset_name);
    let same_size = vec![b'x'; scene.content(&altered).len()];
    let assets: [(&str, &[u8]); 5] = [
        (&good, &scene.content(&good)),
        (&altered, &same_size),
        (CHECKSUMS_FILE, b"short"),
        (MANIFEST_FILE, &scene.content(MANIFEST_FILE)),
        ("sd-stray-bin-linux-x64.zip", b"stray"),
    ];
    let draft = scene.add_own_draft(&assets);

    scene.publish().exits(0).says("resuming");
    let release = scene.assert_published();
    assert_eq!((release.id, &*visible(&release.body)), (draft, NOTES));
    assert_eq!(scene.uploads(), [CHECKSUMS_FILE, &altered, &absent]);
    assert_eq!(scene.github.state().releases.len(), 8);
}

#[test]
fn of_several_drafts_the_fullest_is_resumed_and_the_rest_are_deleted() {
    let scene = Scene::new();
    scene.add_own_draft(&[]);
    scene.add_own_draft(&[(CHECKSUMS_FILE, &scene.content(CHECKSUMS_FILE))]);
    scene.add_own_draft(&[]);
    let fullest = scene.releases()[1].id;
    scene.publish().exits(0);
    assert_eq!(scene.assert_published().id, fullest);
}

#[test]
fn the_tag_goes_on_the_source_commit_only_where_that_can_work() {
    let target = |commits: &[&str], tags: &[&str], arguments: &[&str]| {
        let scene = Scene::new();
        scene.github.state().commits.extend(commits.iter().map(|&commit| commit.to_owned()));
        scene.github.state().tags.extend(tags.iter().map(|&tag| tag.to_owned()));
        Run::of(scene.command().args(arguments)).exits(0);
        scene.assert_published().target
    };
    assert_eq!(target(&[COMMIT], &[], &[]).as_deref(), Some(COMMIT));
    assert_eq!(target(&[], &[], &[]), None);
    assert_eq!(target(&[COMMIT], &[TAG], &[]), None);
    assert_eq!(target(&[COMMIT], &[], &["--target", "main"]).as_deref(), Some("main"));
}

#[test]
fn without_digests_each_asset_is_downloaded_once_and_compared() {
    let scene = Scene::new();
    let same_size = vec![b'x'; scene.content(CHECKSUMS_FILE).len()];
    scene.add_own_draft(&[(CHECKSUMS_FILE, &same_size)]);
    scene.github.state().hides_digests = true;
    scene.publish().exits(0).says("no digest");
    scene.assert_published();
    assert_eq!(scene.github.count(Operation::StorageDownload), FILE_COUNT + 1);
}

#[test]
fn in_actions_it_sets_the_url_and_writes_a_summary() {
    let scene = Scene::new();
    let (output, summary) = (scene.project.path("output"), scene.project.path("summary"));
    let mut command = scene.command();
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_OUTPUT", &output);
    Run::of(command.env("GITHUB_STEP_SUMMARY", summary)).exits(0).says("::group::Uploading");
    let url = format!("url={}/{REPOSITORY}/releases/tag/{TAG}\n", scene.github.url());
    assert_eq!(fs::read_to_string(output).unwrap(), url);
    assert!(scene.project.read("summary").contains("| SHA256SUMS |"));
}

#[test]
fn an_older_tag_does_not_become_the_latest_release() {
    for (published, is_older) in [("master-699-abcdef0-u1", false), ("master-701-abcdef0-u1", true)]
    {
        let scene = Scene::new();
        scene.edit_manifest(|manifest| manifest["tag"] = published.into());
        scene.publish().exits(0);
        scene.edit_manifest(|manifest| manifest["tag"] = TAG.into());
        assert_eq!(scene.publish().exits(0).stderr.contains("stays the latest"), is_older);
        assert_eq!(scene.releases()[0].is_passed_over, is_older);
    }
}

#[test]
fn another_workflows_release_neither_keeps_latest_nor_hides_a_newer_one_of_ours() {
    for has_newer in [false, true] {
        let scene = Scene::new();
        if has_newer {
            scene.edit_manifest(|manifest| manifest["tag"] = "master-701-abcdef0-u1".into());
            scene.publish().exits(0);
            scene.edit_manifest(|manifest| manifest["tag"] = TAG.into());
        }
        let foreign: [(&str, &[u8]); 1] = [("theirs.zip", b"theirs")];
        scene.github.add_release(REPOSITORY, "master-900-abcdef0", Timestamp::now(), &foreign);
        scene.publish().exits(0);
        assert_eq!(scene.releases()[0].is_passed_over, has_newer);
    }
}

#[test]
fn only_an_untouched_draft_of_a_run_that_failed_a_week_ago_is_deleted() {
    let scene = Scene::new();
    for (tag, days_old) in [("abandoned", 8), ("recent", 6), ("edited", 8), ("attached", 8)] {
        let id = scene.add_own_draft(&[("old.zip", b"old")]);
        let mut state = scene.github.state();
        let draft = state.release(id);
        (draft.tag, draft.title, draft.days_old) = (tag.to_owned(), tag.to_owned(), days_old);
        match tag {
            "edited" => draft.body += "\nMy words.",
            "attached" => drop(state.attach(id, "mine.txt", b"mine")),
            _ => {}
        }
    }
    scene.publish().exits(0);
    let tags = Vec::from_iter(scene.github.state().releases.iter().map(|it| it.tag.clone()));
    assert_eq!(tags, ["recent", "edited", "attached", TAG]);
}

#[test]
fn of_many_releases_only_the_first_are_listed() {
    let scene = Scene::new();
    for number in 0..90 {
        scene.github.add_draft(REPOSITORY, &format!("other-{number}"), &[]);
    }
    scene.publish().exits(0);
    // Two listings, each of 60 releases in pages of 3.
    assert_eq!(scene.github.count(Operation::ListReleases), 40);
}

#[test]
fn latest_can_be_pointed_back_at_an_earlier_release() {
    let scene = Scene::new();
    scene.publish().exits(0);
    let before = scene.assert_published();
    scene.github.add_release(REPOSITORY, "broken", Timestamp::now(), &[]);
    scene.github.add_draft(REPOSITORY, "draft", &[]);
    let set_latest = |tag| {
        Run::of(scene.github.connect(&mut scene.project.command(&[
            "set-latest",
            tag,
            "--repo",
            REPOSITORY,
        ])))
    };
    set_latest("draft").exits(1).says("no public release draft");
    set_latest(TAG).exits(0);
    assert_eq!(scene.github.state().latest, Some(before.id));
    assert_eq!(scene.releases(), [before]);
}

#[test]
fn a_listing_that_never_ends_is_given_up() {
    let scene = Scene::new();
    scene.github.state().pages_for_ever = true;
    scene.publish().exits(1).says("did not end after 100 pages");
}

/// Another run changes the release just before the tool's first request of this kind.
fn publish_while(scene: &Scene, operation: Operation, meddle: fn(&mut Release)) -> Run {
    scene.github.state().meddling = Some((operation, meddle));
    scene.publish()
}

#[test]
fn nothing_is_deleted_from_a_draft_that_another_run_has_just_published() {
    let scene = Scene::new();
    scene.add_own_draft(&[("theirs.zip", b"theirs")]);
    publish_while(&scene, Operation::ListAssets, |release| {
        release.published_at = Some(Timestamp::now())
    })
    .exits(1)
    .says("published meanwhile");
    assert_eq!(scene.releases()[0].content("theirs.zip"), b"theirs");
}

#[test]
fn the_assets_are_read_back_after_going_public() {
    let scene = Scene::new();
    publish_while(&scene, Operation::UpdateRelease, |release| drop(release.assets.pop()))
        .exits(1)
        .says("changed at the last moment");
}
