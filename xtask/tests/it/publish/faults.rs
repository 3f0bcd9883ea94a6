//! Each fault that `publish` must survive, alone.

use std::time::Duration;

use xtask::formats::CHECKSUMS_FILE;

use super::{FILE_COUNT, Scene, chaos};
use crate::fake_github::Operation::{self, *};
use crate::fake_github::{Fault, State};
use crate::harness::Run;

#[track_caller]
fn survives(operation: Operation, fault: Fault) -> Scene {
    let scene = Scene::new();
    scene.github.fail_once(operation, fault);
    scene.publish().exits(0).says("trying again");
    scene.assert_published();
    scene
}

/// Between the first request of this kind and the second.
fn pause(state: &State, operation: Operation) -> Duration {
    let mut times = state.requests.iter().filter(|it| it.operation == operation).map(|it| it.at);
    let first = times.next().unwrap();
    times.next().unwrap() - first
}

#[test]
fn a_broken_upload_is_replaced() {
    for fault in [Fault::Starter, Fault::Truncated, Fault::Corrupted, Fault::Disconnected] {
        let scene = survives(Upload, fault);
        assert_eq!((scene.uploads().len(), scene.github.count(DeleteAsset)), (FILE_COUNT + 1, 1));
    }
}

#[test]
fn an_upload_that_worked_unheard_is_not_sent_again() {
    for fault in [Fault::LostReply, Fault::CutReply, Fault::BadGateway] {
        assert_eq!(survives(Upload, fault).uploads().len(), FILE_COUNT);
    }
}

#[test]
fn an_upload_that_is_turned_down_for_now_is_sent_again() {
    let faults = [
        Fault::NameTaken,
        Fault::Status(400, "Bad Content-Length"),
        Fault::Status(500, "Server Error"),
        Fault::Status(403, "You have exceeded a secondary rate limit"),
        Fault::RetryAfter(429, 0),
    ];
    for fault in faults {
        assert_eq!(survives(Upload, fault).uploads().len(), FILE_COUNT + 1);
    }
}

#[test]
fn a_rate_limit_is_waited_out() {
    for fault in [Fault::RetryAfter(403, 1), Fault::RetryAfter(429, 1), Fault::AllowanceSpent(2)] {
        let scene = survives(ReleaseByTag, fault);
        assert!(pause(&scene.github.state(), ReleaseByTag) >= Duration::from_secs(1));
    }
}

#[test]
fn a_lost_reply_to_any_request_is_survived() {
    let operations = [ReleaseByTag, ReadTag, ReadCommit, ListReleases, ReadRelease, ListAssets];
    for operation in operations {
        survives(operation, Fault::LostReply);
    }
    for operation in [CreateRelease, UpdateRelease] {
        for fault in [Fault::LostReply, Fault::CutReply, Fault::BadGateway] {
            assert_eq!(survives(operation, fault).github.count(operation), 1);
        }
    }
}

#[test]
fn a_lost_reply_to_a_deletion_is_survived() {
    let scene = Scene::new();
    scene.add_own_draft(&[(CHECKSUMS_FILE, b"short")]);
    scene.add_own_draft(&[]);
    scene.github.fail_once(DeleteAsset, Fault::LostReply);
    scene.github.fail_once(DeleteRelease, Fault::LostReply);
    let run = scene.publish().exits(0);
    assert!(!run.stderr.contains("warning"), "{run:?}");
    scene.assert_published();
}

#[test]
fn a_draft_that_was_created_unheard_and_is_listed_late_leaves_no_double() {
    let scene = Scene::new();
    scene.github.state().listing_lag = 1;
    scene.github.fail_once(CreateRelease, Fault::LostReply);
    scene.publish().exits(0);
    scene.assert_published();
}

#[test]
fn a_stall_is_given_up() {
    let scene = Scene::new();
    scene.github.fail_once(CreateRelease, Fault::Stall);
    scene.github.fail_once(Upload, Fault::Stall);
    Run::of(scene.command().env("SD_XTASK_STALL_SECONDS", "1")).exits(0).says("stalled");
    scene.assert_published();
}

#[test]
fn a_corrupted_upload_is_caught_without_a_digest_too() {
    let scene = Scene::new();
    scene.github.state().hides_digests = true;
    scene.github.fail_once(Upload, Fault::Corrupted);
    scene.github.fail_once(StorageDownload, Fault::CutReply);
    scene.publish().exits(0).says("what arrived has SHA-256");
    scene.assert_published();
}

#[test]
fn after_a_kill_the_same_draft_is_finished() {
    for operation in [CreateRelease, Upload, UpdateRelease] {
        let scene = Scene::new();
        scene.github.fail_once(operation, Fault::KillAfter);
        assert_eq!(chaos::run_until_killed(&scene), None);
        let draft = scene.releases()[0].id;
        scene.publish().exits(0);
        assert_eq!(scene.assert_published().id, draft);
    }
}

#[test]
fn an_outage_ends_with_a_draft_that_a_rerun_finishes() {
    let scene = Scene::new();
    scene.github.fail_always(Upload, Fault::Starter);
    scene.publish().exits(1).says("in 8 attempts: GitHub answered 502");
    scene.assert_nothing_public();
    scene.github.state().choose_fault = None;
    scene.publish().exits(0);
    scene.assert_published();
    assert_eq!(scene.github.count(CreateRelease), 1);
}
