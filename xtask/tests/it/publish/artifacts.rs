//! `clean-artifacts`.

use super::REPOSITORY;
use crate::fake_github::{Artifact, FakeGitHub, Fault, Operation};
use crate::harness::{Project, Run};

/// Runs 1 and 2 have seven artifacts each.
fn github_with_artifacts() -> FakeGitHub {
    let github = FakeGitHub::start();
    let artifact = |id| Artifact { id, run_id: 1 + id % 2, name: format!("leg-{id}") };
    github.state().artifacts = (0..14).map(artifact).collect();
    github
}

fn clean_run_one(github: &FakeGitHub) -> Run {
    let project = Project::empty();
    let mut command = project.command(&["clean-artifacts"]);
    command.env("GITHUB_REPOSITORY", REPOSITORY).env("GITHUB_RUN_ID", "1");
    Run::of(github.connect(&mut command))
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
