//! `check` holds the workflows to the real command line.

use xtask::host::files;

use crate::fake_github::FakeGitHub;
use crate::harness::{Project, Run, copy_folder, repository};

fn project() -> Project {
    let project = Project::shipped();
    copy_folder(&repository().join(".github"), &project.path(".github"));
    project
}

#[test]
fn this_repositorys_workflows_pass_and_stay_short() {
    project().run(&["check"]).exits(0).says("6 workflow files");
    let release = [
        "workflows/release.yml",
        "workflows/leg.yml",
        "actions/setup/action.yml",
        "actions/take-tool/action.yml",
    ];
    let text =
        release.map(|file| files::read_text(&repository().join(".github").join(file)).unwrap());
    assert!(text.concat().lines().count() <= 500);
}

#[test]
fn a_command_flag_output_or_leg_that_does_not_exist_fails() {
    let cases = [
        ("sd-xtask assemble", "sd-xtask asemble", "no command `asemble`"),
        ("--previous-release", "--last-release", "`assemble` has no flag --last-release"),
        ("steps.source.outputs.wanted", "steps.source.outputs.want", "did you mean `wanted`?"),
        (
            "needs.prepare.outputs.wanted",
            "needs.prepare.outputs.name",
            "outputs.name does not exist",
        ),
        (
            "steps.assemble.outputs.absent",
            "steps.assemble.outputs.lost",
            "outputs.lost does not exist",
        ),
        ("matrix.cache_key", "matrix.cachekey", "did you mean `cache_key`?"),
        ("build-leg \"$LEG\"", "build-leg linux-x64-hip", "no leg `linux-x64-hip`"),
        ("--only \"$LEGS\"", "--only 'bsd-*'", "selects no leg"),
        ("jobs:", "jobs: [", "release.yml: "),
    ];
    for (old, new, message) in cases {
        let project = project();
        let files = [".github/workflows/release.yml", ".github/workflows/leg.yml"];
        project.edit(files.iter().find(|file| project.read(file).contains(old)).unwrap(), old, new);
        project.run(&["check"]).exits(2).says(message);
    }
}

#[test]
fn the_tool_is_called_at_a_commit_that_github_can_start() {
    const CALLER: &str = ".github/workflows/prebuilts.yml";
    let (project, github) = (Project::empty(), FakeGitHub::start());
    let commit = "abcdef01".repeat(5);
    github.state().commits.push(commit.clone());
    let init = |reference| {
        let mut init =
            project.command(&["init", "--tool-repo", "me/tool", "--tool-ref", reference]);
        Run::of(github.connect(&mut init))
    };
    init("v9").exits(2).says("me/tool has no v9");
    init("abcdef0").exits(0);
    let caller = project.read(CALLER);
    assert!(caller.contains(&format!("release.yml@{commit}")));
    project.run(&["check"]).exits(0).never_says("cannot start");

    // An upgrade is this one edit.
    assert_eq!(caller.matches(&commit).count(), 1);
    project.write(CALLER, caller.replace(&commit, "abcdef0"));
    project.run(&["check"]).exits(2).says("all 40 digits");
    project.write(CALLER, caller.replace(&commit, "v1"));
    project.run(&["check"]).exits(0).says("annotated tag");
}
