//! `clean-artifacts`.

use super::REPOSITORY;
use crate::fake_github::{Artifact, FakeGitHub, Fault, Operation};
use crate::harness::{Project, Run};

/// Runs 1 and 2 have seven artifacts each.
fn github_with_artifacts() -> FakeGitHub {
    let github = FakeGitHub::start();
    let artifact = |id| Artifact { id, run_id: 1 + id % 2, name: format!("asset+leg-{id}+bundle") };
    github.state().artifacts = (0..14).map(artifact).collect();
    github
}

fn clean_run_one(github: &FakeGitHub) -> Run {
    clean_run_one_with(github, &[])
}

fn clean_run_one_with(github: &FakeGitHub, arguments: &[&str]) -> Run {
    let project = Project::empty();
    let mut command = project.command(&["clean-artifacts"]);
    command.env("GITHUB_REPOSITORY", REPOSITORY).env("GITHUB_RUN_ID", "1");
    Run::of(github.connect(command.args(arguments)))
}

#[test]
fn deletes_every_page_of_this_run_and_nothing_of_another() {
    let github = github_with_artifacts();
    github.fail_once(Operation::DeleteArtifact, Fault::LostReply);
    clean_run_one(&github).exits(0).says("run 1: 7 (7.00 KiB)");
    let runs: Vec<u64> = github.state().artifacts.iter().map(|it| it.run_id).collect();
    assert_eq!(runs, [2; 7]);
    clean_run_one(&github).exits(0).says("run 1: 0");
}

#[test]
fn names_the_permission_that_is_missing() {
    let github = github_with_artifacts();
    github.fail_always(Operation::DeleteArtifact, Fault::Status(403, "Resource not accessible"));
    clean_run_one(&github).exits(1).says("`actions: write`");
}

#[test]
fn outside_actions_the_run_must_be_named() {
    Project::empty().run(&["clean-artifacts", "--repo", REPOSITORY]).exits(2).says("--run-id");
}

#[test]
fn the_artifacts_of_a_calling_workflow_stay() {
    let ours = "source+sd-xtask tool+sd-xtask objects+a+1of4 log+a+build log+a+2of4 asset+a+probe timings+a \
                timings+a+1of4 objects+a+missing";
    let theirs = "source source+docs report log+server log+a+b asset+site+html objects+a+1of4+x \
                  timings my-log+a+build";
    let github = FakeGitHub::start();
    let names = ours.split(' ').chain(theirs.split(' ')).map(str::to_owned);
    github.state().artifacts =
        (1..).zip(names).map(|(id, name)| Artifact { id, run_id: 1, name }).collect();
    clean_run_one(&github).exits(0);
    let left = Vec::from_iter(github.state().artifacts.iter().map(|left| left.name.clone()));
    assert_eq!(left.join(" "), theirs);
}

#[test]
fn a_rehearsal_deletes_nothing() {
    let github = github_with_artifacts();
    clean_run_one_with(&github, &["--rehearse"]).exits(0).says("would delete");
    assert_eq!(github.count(Operation::DeleteArtifact), 0);
}
