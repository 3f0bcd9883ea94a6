//! The compiler cache: warm builds, and shards that hand their objects on through it.

use std::fs;

use crate::harness::fixture::PATH;
use crate::harness::{Project, Run};

fn in_folder(project: &Project, folder: &str, arguments: &[&str]) -> Run {
    project.build(&[&["--work-dir", folder], arguments].concat()).exits(0)
}

#[test]
fn shards_give_the_same_zip_and_a_lost_one_costs_only_time() {
    let project = Project::with_source();
    in_folder(&project, "whole", &[]);
    let whole = fs::read(project.asset()).unwrap();

    for shard in ["1of3", "2of3"] {
        in_folder(&project, shard, &["--shard", shard, "--objects", "objects"]);
    }
    in_folder(&project, "early", &["--objects", "objects", "--out", "early/dist"])
        .says("came from the shards")
        .never_says("(100%)")
        .never_says("(0%)");
    assert!(
        fs::read(project.path("early/dist").join(project.asset().file_name().unwrap())).unwrap()
            == whole
    );

    // The second time, every shard has only hits, and must hand those on too.
    // ccache would read these characters as a variable, an attribute and a shard.
    for (name, objects) in [("cold", "cold"), ("warm", "warm $a|b*;c")] {
        for shard in ["1of3", "2of3", "3of3"] {
            in_folder(&project, shard, &["--shard", shard, "--objects", objects]);
        }
        in_folder(&project, &format!("{name}-finish"), &["--objects", objects])
            .says("hits (100%)")
            .never_says("came from the shards");
        assert!(fs::read(project.asset()).unwrap() == whole);
    }
}

#[test]
fn a_new_folder_and_a_new_tag_compile_only_the_version() {
    let project = Project::with_source();
    in_folder(&project, "first", &["--cache-dir", "cache"]);
    let mut second = project.command(&[
        "build-leg",
        "--source",
        "source",
        "--tag",
        "next",
        "--cache-dir",
        "cache",
    ]);
    Run::of(second.env("PATH", &*PATH)).exits(0).says("7 of 8 hits");
}

#[test]
fn a_changed_header_is_compiled_again_after_a_build_from_the_cache() {
    let project = Project::with_source();
    in_folder(&project, "first", &["--cache-dir", "cache"]);
    in_folder(&project, "second", &["--cache-dir", "cache"]).says("hits (100%)");
    project.append("source/include/stable-diffusion.h", "#error the header was read");
    project
        .build(&["--work-dir", "second", "--cache-dir", "cache"])
        .exits(1)
        .says("the header was read");
}
