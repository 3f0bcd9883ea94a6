//! Named git sources: the tag, the submodule, the age rule and the outputs.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{MAIN_TEXT, archived_text, prepare, require_fix, run_source, source_command};
use crate::fake_github::FakeGitHub;
use crate::harness::Run;
use crate::harness::repository::{COMMIT_DATE, Repository, Upstream};

#[test]
fn a_mirror_is_named_after_the_highest_release_that_it_descends_from() {
    let upstream = Upstream::new();
    let Upstream { project, sd, .. } = &upstream;
    sd.commit("nearer", "");
    for tag in ["master-9-fffffff", "master-99-abc1234-u1234567", "master-1234567"] {
        sd.git(&["tag", tag]);
    }
    let mirror = Repository::init(&project.path("github/fork/sd"));
    mirror.git(&["pull", "--quiet", "--no-tags", "../../up/sd"]);
    let head = mirror.commit(".gitmodules", "[submodule \"ggml\"]\nurl = ../../up/ggml\n");
    sd.commit("later", "");
    sd.git(&["tag", "master-11-1111111"]);
    project.edit("targets.toml", "git = \"up/sd\"", "git = \"fork/sd\"\nupstream = \"up/sd\"");

    let prepared = prepare(project, "trial");

    let tag = format!("{}-u{}", Upstream::RELEASE, &head[..7]);
    assert_eq!(prepared["tag"], tag);
    assert_eq!(prepared["archive"], format!("sd-{tag}-source.tar.gz"));
    assert_eq!(prepared["upstream_tag"], Upstream::RELEASE);
    assert_eq!(prepared["source_repo"], "fork/sd");
    assert_eq!(prepared["source_commit"], head);
    assert_eq!(prepared["source_date"], COMMIT_DATE);
}

#[test]
fn a_committed_folder_is_kept_even_if_it_looks_like_a_build() {
    let Upstream { project, sd, .. } = Upstream::new();
    sd.commit("fast/CMakeCache.txt", "");
    sd.commit("fast/fast.h", "kept");
    let fetched = prepare(&project, "trial");
    assert_eq!(archived_text(&project, &fetched, "fast/fast.h"), "kept");
    let again = prepare(&project, fetched["path"].as_str().unwrap());
    assert_eq!(again["sha256"], fetched["sha256"]);
}

#[test]
fn the_tree_has_the_recorded_ggml_and_its_own_line_endings() {
    let Upstream { project, ggml, .. } = Upstream::new();
    ggml.commit("kernel.c", "newer than the recorded commit\n");
    let prepared = prepare(&project, "trial");
    assert_eq!(archived_text(&project, &prepared, "ggml/kernel.c"), "abort();\n");
    assert_eq!(archived_text(&project, &prepared, "src/main.cpp"), MAIN_TEXT);
}

#[test]
fn a_new_head_is_followed_unless_a_ref_holds_the_source_still() {
    let upstream = Upstream::new();
    let released = prepare(&upstream.project, "trial");
    let head = upstream.sd.commit("src/main.cpp", "newer\n");
    let newer = prepare(&upstream.project, "trial");
    assert_eq!(newer["source_commit"], head);
    assert_eq!(archived_text(&upstream.project, &newer, "src/main.cpp"), "newer\n");
    upstream.configure(&format!("ref = {}", released["source_commit"]));
    assert_eq!(prepare(&upstream.project, "trial"), released);
}

#[test]
fn two_machines_write_the_same_archive() {
    let [first, second] = [(); 2].map(|()| prepare(&Upstream::new().project, "trial"));
    assert_eq!(first["sha256"], second["sha256"]);
}

#[test]
fn runs_that_start_together_agree() {
    let Upstream { project, .. } = Upstream::new();
    let commands = [(); 3].map(|()| source_command(&project, &["--source", "trial"]));
    let runs = commands.map(|mut command| std::thread::spawn(move || Run::of(&mut command)));
    let [first, second, third] = runs.map(|run| run.join().unwrap().exits(0).json());
    assert_eq!([&first, &first], [&second, &third]);
}

#[test]
fn a_history_without_releases_needs_a_tag() {
    let Upstream { project, sd, .. } = Upstream::new();
    sd.git(&["tag", "--delete", Upstream::RELEASE]);
    run_source(&project, &["--source", "trial"]).exits(2).says("set `upstream`");
    let prepared = run_source(&project, &["--source", "trial", "--tag", "v1"]).exits(0).json();
    assert_eq!([&prepared["tag"], &prepared["upstream_tag"]], [&json!("v1"), &json!(null)]);
}

#[test]
fn an_unknown_source_or_ref_is_explained() {
    let upstream = Upstream::new();
    run_source(&upstream.project, &["--source", "trail"]).exits(2).says("did you mean `trial`?");
    upstream.configure("ref = \"no-such-branch\"");
    let run = run_source(&upstream.project, &["--source", "trial"]);
    run.exits(1).says("no-such-branch").says("`ref` is a branch");
}

#[test]
fn a_young_tag_is_refused_and_a_local_path_stays_private() {
    let Upstream { project, sd, .. } = Upstream::new();
    project.edit("targets.toml", "git = \"up/sd\"\nmin_age_hours = 0", "git = \"github/up/sd\"");
    assert_eq!(prepare(&project, "trial")["source_repo"], "local");
    let two_hours_ago = Timestamp::now() - SignedDuration::from_hours(2);
    let date = format!("{} +0000", two_hours_ago.as_second());
    sd.git_at(&date, &["tag", "--message=release", "master-11-abc1234"]);
    run_source(&project, &["--source", "trial"]).exits(1).says("master-11-abc1234 is 2h old");
    run_source(&project, &["--source", "trial", "--min-age-hours", "1"]).exits(0);
}

#[test]
fn on_github_the_age_is_that_of_the_release_and_not_of_its_commit() {
    let Upstream { project, .. } = Upstream::new();
    let github = FakeGitHub::start();
    github.add_release("up/sd", Upstream::RELEASE, Timestamp::now(), &[]);
    let mut command = source_command(&project, &["--source", "trial", "--min-age-hours", "6"]);
    Run::of(github.connect(&mut command)).exits(1).says("must be 6h old");
}

#[test]
fn actions_learns_the_tag_the_archive_and_whether_the_release_exists() {
    let Upstream { project, .. } = Upstream::new();
    let github = FakeGitHub::start();
    github.add_release("up/sd", "v1", Timestamp::now(), &[]);
    github.add_draft("up/sd", "v2", &[]);
    for (tag, exists) in [("v1", true), ("v2", false)] {
        let arguments = ["--source", "trial", "--repo", "up/sd", "--tag", tag];
        let mut command = source_command(&project, &arguments);
        github.connect(&mut command).env("GITHUB_OUTPUT", project.path(tag));
        Run::of(command.env("GITHUB_STEP_SUMMARY", project.path("summary"))).exits(0);
        let outputs = format!("tag={tag}\narchive=sd-{tag}-source.tar.gz\nexists={exists}\n");
        assert_eq!(project.read(tag), outputs);
        assert!(project.read("summary").contains(&format!("| tag | {tag} |")));
    }
}

#[test]
fn a_required_commit_is_looked_for_in_the_archive_too() {
    let Upstream { project, sd, .. } = Upstream::new();
    let before = prepare(&project, "trial");
    let fix = sd.commit("fix", "");
    sd.commit("later", "");
    require_fix(&project, &format!("commit = \"{}\"", &fix[..10]));
    let after = prepare(&project, "trial");

    prepare(&project, after["path"].as_str().unwrap());
    let run = run_source(&project, &["--source", before["path"].as_str().unwrap()]);
    run.exits(1).says("`linux-x64-rocm`").says("renders abort").says(&fix[..10]);
}

#[test]
fn the_ref_flag_takes_a_branch_a_tag_a_commit_or_a_pull_request() {
    let Upstream { project, sd, .. } = Upstream::new();
    sd.git(&["checkout", "--quiet", "-b", "topic"]);
    let topic = sd.commit("src/main.cpp", "topic\n");
    sd.git(&["tag", "--message=trial", "v2"]);
    sd.git(&["update-ref", "refs/pull/3/head", &topic]);
    sd.git(&["checkout", "--quiet", "master"]);
    let with_ref = |reference| run_source(&project, &["--source", "trial", "--ref", reference]);
    for reference in ["topic", "v2", &topic, &topic[..8], "pull/3/head"] {
        assert_eq!(with_ref(reference).exits(0).json()["source_commit"], topic, "{reference}");
    }
    assert_eq!(with_ref("").exits(0).json()["source_commit"], sd.head());
    with_ref("a:b").exits(2).says("cannot name a branch");
    run_source(&project, &["--source", "snapshot", "--ref", "v2"]).exits(2).says("--ref needs");
}
