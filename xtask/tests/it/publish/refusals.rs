//! What no retry can mend: `publish` stops at once, names the cause and leaves nothing public.

use super::{COMMIT, FILE_COUNT, Scene};
use crate::fake_github::Operation::{CreateRelease, ReleaseByTag, UpdateRelease, Upload};
use crate::fake_github::{Fault, TOKEN};
use crate::harness::Run;

const NOT_ACCESSIBLE: Fault = Fault::Status(403, "Resource not accessible by integration");

#[test]
fn the_token_comes_from_either_variable_and_must_be_sound() {
    let scene = Scene::new();
    let with = |token: &str| Run::of(scene.command().env("GITHUB_TOKEN", token));
    with("").exits(2).says("set GITHUB_TOKEN or GH_TOKEN");
    with("two\nlines").exits(2).says("garbled");
    with("expired").exits(1).says("401 (Bad credentials)");
    assert_eq!(scene.github.state().requests.len(), 1);
    Run::of(scene.command().env("GITHUB_TOKEN", "").env("GH_TOKEN", format!("{TOKEN}\n"))).exits(0);
}

#[test]
fn if_the_sources_commit_may_not_be_tagged_the_default_branch_is() {
    for fault in [None, Some(NOT_ACCESSIBLE)] {
        let scene = Scene::new();
        scene.github.state().commits.push(COMMIT.to_owned());
        scene.github.state().refused_target = Some(COMMIT.to_owned());
        fault.into_iter().for_each(|fault| scene.github.fail_once(UpdateRelease, fault));
        scene.publish().exits(0).says(&format!("refused to tag {COMMIT}"));
        assert_eq!(scene.assert_published().target.as_deref(), Some("trunk"));
    }
}

#[test]
fn a_release_whose_commit_has_older_workflows_still_takes_a_lost_leg() {
    let scene = Scene::with_lost_leg();
    scene.github.state().releases[0].target = Some(COMMIT.to_owned());
    scene.github.state().refused_target = Some(COMMIT.to_owned());
    scene.publish().exits(0);
    scene.assert_published();
}

#[test]
fn a_chosen_target_is_never_replaced() {
    let scene = Scene::new();
    scene.github.state().refused_target = Some(COMMIT.to_owned());
    let run = Run::of(scene.command().args(["--target", COMMIT]));
    run.exits(1).says("likely cause").says("`workflows` permission").says(COMMIT);
    assert_eq!(scene.github.count(UpdateRelease), 1);
    scene.assert_nothing_public();
}

#[test]
fn other_denials_are_not_blamed_on_the_trap() {
    let scene = Scene::new();
    scene.github.fail_once(CreateRelease, NOT_ACCESSIBLE);
    scene.publish().exits(1).says("The token needs `contents: write`");
    scene.github.fail_once(CreateRelease, Fault::Status(403, "Repository was archived"));
    let run = scene.publish().exits(1).says("archived");
    assert!(!run.stderr.contains("workflows"), "{run:?}");
}

#[test]
fn a_refused_upload_stops_the_others_too() {
    let scene = Scene::new();
    // These would wait for ten minutes.
    scene.github.fail_once(Upload, Fault::Stall);
    scene.github.fail_always(Upload, Fault::Status(422, "size must be less than 2147483648"));
    Run::of(scene.command().env("SD_XTASK_STALL_SECONDS", "600")).exits(1).says("2147483648");
    assert!(scene.uploads().len() < FILE_COUNT);
    scene.assert_nothing_public();
}

#[test]
fn a_rate_limit_of_an_hour_is_reported_and_not_waited_for() {
    let scene = Scene::new();
    scene.github.fail_always(ReleaseByTag, Fault::AllowanceSpent(3600));
    scene.publish().exits(1).says("rate limit exceeded").says("try again in");
}

#[test]
fn the_token_is_not_sent_to_an_upload_address_on_another_host() {
    let scene = Scene::new();
    // The same server by another name, so that it would count an upload.
    let elsewhere = scene.github.url().replace("127.0.0.1", "localhost");
    scene.github.state().upload_url = Some(elsewhere);
    scene.publish().exits(1).says("the token is not sent to another host");
    assert_eq!(scene.github.count(Upload), 0);
}

#[test]
fn what_the_server_says_stays_text_and_never_shows_the_token() {
    let scene = Scene::new();
    let message = format!("no {TOKEN}\n::error::forged").leak();
    scene.github.fail_once(CreateRelease, Fault::Status(500, message));
    scene.github.fail_once(CreateRelease, Fault::Status(422, message));
    let run = Run::of(scene.command().env("GITHUB_ACTIONS", "true")).exits(1).says("no ***");
    assert!(!run.stderr.contains(TOKEN), "{run:?}");
    assert!(run.stderr.lines().all(|line| !line.trim().starts_with("::error::forged")), "{run:?}");
}
