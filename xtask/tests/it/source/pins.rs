//! Pinned pull requests.

use serde_json::json;

use super::{MAIN_TEXT, archived_text, require_fix, source_command};
use crate::fake_github::{FakeGitHub, PullRequest};
use crate::harness::Run;
use crate::harness::repository::Upstream;

struct PullRequests {
    upstream: Upstream,
    github: FakeGitHub,
}

#[derive(PartialEq)]
enum State {
    Open,
    Closed,
}

impl PullRequests {
    fn new() -> Self {
        Self { upstream: Upstream::new(), github: FakeGitHub::start() }
    }

    /// Proposes to replace `word` with its capitals, and returns the commit.
    fn propose(&self, number: u64, state: &State, word: &str) -> String {
        let sd = &self.upstream.sd;
        sd.git(&["checkout", "--quiet", "--detach"]);
        let commit = sd.commit("src/main.cpp", &MAIN_TEXT.replace(word, &word.to_uppercase()));
        sd.git(&["update-ref", &format!("refs/pull/{number}/head"), &commit]);
        sd.git(&["checkout", "--quiet", "master"]);
        let (title, commits) = ("Faster\n::error::title".to_owned(), vec![commit.clone()]);
        let pull_request =
            PullRequest { title, open: *state == State::Open, merged: false, commits };
        self.github.add_pull_request("up/sd", number, pull_request);
        commit
    }

    fn pin(&self, number: u64, commit: &str, required: bool) {
        let pin = format!("pr = {number}\ncommit = \"{commit}\"\nrequired = {required}");
        self.upstream.project.append("targets.toml", &format!("[[sources.trial.pins]]\n{pin}\n"));
    }

    fn run(&self) -> Run {
        let mut command = source_command(&self.upstream.project, &["--source", "trial"]);
        Run::of(self.github.connect(&mut command).env("GITHUB_ACTIONS", "true"))
    }
}

#[test]
fn pins_are_merged_in_order_and_change_the_tag() {
    let pulls = PullRequests::new();
    let plain = pulls.run().exits(0).json();
    let first = pulls.propose(1, &State::Open, "one");
    pulls.upstream.sd.stage_submodule("ggml", &pulls.upstream.ggml.commit("kernel.c", "moved\n"));
    let second = pulls.propose(2, &State::Open, "nine");
    pulls.pin(2, &second, true);
    pulls.pin(1, &first, true);
    require_fix(&pulls.upstream.project, &format!("commit = \"{first}\""));

    let pinned = pulls.run().exits(0).json();

    let text = |file| archived_text(&pulls.upstream.project, &pinned, file);
    assert_eq!(text("src/main.cpp"), MAIN_TEXT.replace("one", "ONE").replace("nine", "NINE"));
    assert_eq!(text("ggml/kernel.c"), "moved\n");
    let names = [format!("up/sd#2 at {second}"), format!("up/sd#1 at {first}")];
    assert_eq!(pinned["patches"], json!(names));
    assert_eq!(pinned["source_commit"], plain["source_commit"]);
    assert_ne!(pinned["tag"], plain["tag"]);
}

#[test]
fn a_commit_of_another_pull_request_is_refused() {
    let pulls = PullRequests::new();
    pulls.propose(1, &State::Open, "one");
    pulls.pin(1, &pulls.propose(2, &State::Open, "nine"), false);
    pulls.run().exits(1).says("is not a commit of up/sd#1");
}

#[test]
fn a_closed_pin_is_a_warning_unless_it_is_required() {
    let pulls = PullRequests::new();
    let commit = pulls.propose(1, &State::Closed, "one");
    pulls.pin(1, &commit, false);
    let run = pulls.run().exits(0).says("::warning::up/sd#1");
    assert!(!run.stderr.lines().any(|line| line.starts_with("::error::")), "{}", run.stderr);
    assert_eq!(run.json()["patches"], json!([]));
    let lack = "up/sd#1 was closed without merging, so its optional pin is left out";
    assert_eq!(run.json()["left_out"], json!([lack]));
    pulls.pin(1, &commit, true);
    pulls.run().exits(1).says("closed without merging");
}

#[test]
fn a_pin_that_the_source_has_already_is_left_out() {
    let pulls = PullRequests::new();
    let commit = pulls.propose(1, &State::Closed, "one");
    pulls.upstream.sd.git(&["merge", "--quiet", &commit]);
    pulls.pin(1, &commit, true);
    assert_eq!(pulls.run().exits(0).says("already in the source").json()["patches"], json!([]));
}

#[test]
fn a_conflict_stops_the_run_and_does_not_spoil_the_next() {
    let pulls = PullRequests::new();
    let first = pulls.propose(1, &State::Open, "one");
    let rival = pulls.propose(2, &State::Open, "on");
    pulls.pin(1, &first, true);
    let without_rival = pulls.upstream.project.read("targets.toml");
    pulls.pin(2, &rival, true);
    pulls.run().exits(1).says("up/sd#2 does not merge").says("src/main.cpp");
    pulls.upstream.project.write("targets.toml", without_rival);
    pulls.run().exits(0);
}

#[test]
fn the_trees_own_list_pins_its_own_pull_requests_before_its_patches() {
    let pulls = PullRequests::new();
    let (open, closed) =
        (pulls.propose(1, &State::Open, "one"), pulls.propose(2, &State::Closed, "six"));
    let url = |repository, number, commit| {
        format!("https://github.com/{repository}/pull/{number}/commits/{commit}")
    };
    let list = |entries: serde_json::Value| {
        pulls.upstream.sd.commit("pr-set.json", &json!({ "_doc": [], "prs": entries }).to_string())
    };
    pulls.upstream.configure("pins_file = 'pr-set.json'\npatch_series = [{ folder = 'series' }]");
    pulls.run().exits(1).says("the source has no pr-set.json");

    let after_pin = "--- a/src/main.cpp\n+++ b/src/main.cpp\n@@ -1,2 +1,2 @@\n-ONE\n+1\n two\n";
    pulls.upstream.sd.commit("series/1.patch", after_pin);
    list(json!([url("up/sd", 1, &open), { "url": url("up/sd", 2, &closed), "required": false }]));
    let pinned = pulls.run().exits(0).says("up/sd#2").json();
    assert_eq!(pinned["patches"], json!([format!("up/sd#1 at {open}"), "1.patch"]));
    assert!(archived_text(&pulls.upstream.project, &pinned, "src/main.cpp").starts_with("1\n"));

    list(json!([url("up/sd", 2, &closed)]));
    pulls.run().exits(1).says("closed without merging");
    list(json!([url("else/sd", 1, &open)]));
    pulls.run().exits(1).says("may pin only pull requests of up/sd");
    list(json!(["https://github.com/up/sd/pull/1"]));
    pulls.run().exits(1).says("pr-set.json has").says("FULL-HASH");
}
