//! The real stable-diffusion.cpp, from its source to a program that Studio has installed.

use std::process::Command;

use super::studio;
use crate::fake_github::FakeGitHub;
use crate::harness::{Project, Run, repository};

#[test]
#[ignore = "compiles the real source; .ci/real-build runs this test"]
fn the_snapshot_is_built_probed_published_and_installed() {
    let (project, github) = (Project::shipped().and_source(), FakeGitHub::start());
    project.keep_legs(&["linux-x64-cpu"]);
    let run = |arguments: &[&str]| {
        // The README's build has left its objects there.
        let mut command = project.command(arguments);
        Run::of(
            github.connect(&mut command).env("SD_XTASK_WORK_DIR", repository().join("target/sd")),
        )
        .exits(0)
    };
    let source = run(&["source", "--source", "snapshot", "--out", "archive", "--json"]).json();
    run(&["build-leg", "--source", source["path"].as_str().unwrap(), "--release"])
        .never_says("warning");
    run(&["probe", project.asset().to_str().unwrap(), "--record"]).says("computed on CPU");
    run(&["assemble", "dist"]);
    run(&["publish", "dist", "--repo", "mirror/sd"]);
    studio::install_and_start(&project, &github, "mirror/sd", "snapshot-0.4.7");
    Run::of(Command::new("ldd").arg(project.unpacked().join("sd-cli")))
        .says("libc.so.6")
        .never_says("libgomp");
}
