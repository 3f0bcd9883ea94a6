//! The compiler cache: warm builds, and shards that hand their objects on through it.

use std::fs;

use serde_json::{Value, json};
use xtask::host::files;

use crate::harness::fixture::{PATH, listing};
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

#[test]
fn shards_measure_their_objects_and_are_balanced_by_that() {
    let project = Project::with_source();
    for shard in ["1of2", "2of2"] {
        in_folder(&project, shard, &["--shard", shard, "--objects", "objects"]);
    }
    in_folder(&project, "finish", &["--objects", "objects"]).says("hits (100%)");
    let path = "cache/ccache/linux-x64-cpu.json";
    let mut timings: Value = files::read_json(&project.path(&format!("finish/{path}"))).unwrap();
    for (object, timed) in timings["objects"].as_object_mut().unwrap() {
        assert!(timed["seconds"].is_f64(), "{object}");
        timed["seconds"] = json!(if object.contains("registry.c") { 100 } else { 1 });
    }
    for (shard, calls) in [("1of2", " of 1 hits"), ("2of2", " of 7 hits")] {
        project.write(&format!("{shard}/{path}"), timings.to_string());
        in_folder(&project, shard, &["--shard", shard, "--objects", "again"]).says(calls);
    }
}

#[test]
fn a_release_job_keeps_only_the_objects_that_it_used() {
    let project = Project::with_source();
    let cache = project.path("cache/ccache/linux-x64-cpu");
    let entries = || Vec::from_iter(listing(&cache).into_iter().filter(|it| it.len() > 30));
    let release = || {
        let mut build = project.build_command(&["--release", "--cache-dir", "cache"]);
        Run::of(build.env("GITHUB_ACTIONS", "true")).exits(0)
    };
    release();
    let first = entries();
    for entry in &first {
        fs::File::open(cache.join(entry)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    project.append("source/ggml/base.c", "int added;");
    release().says("6 of 8 hits");
    assert!(entries().len() == first.len() && entries() != first);
    release().says("8 of 8 hits");
}

#[test]
fn a_leg_fans_out_only_for_the_work_that_its_cache_really_lacks() {
    let project = Project::with_source();
    project.add_to_leg("linux-x64-cpu", "shards = 7");
    project.use_shims(r#"exec $real $(cat "$(dirname "$0")/flags") "$@""#);
    project.write("shim/flags", "");
    let first_job = || {
        // Both programs have this object, and a third shard would not end sooner.
        let slow = |program| {
            (format!("CMakeFiles/{program}.dir/examples/main.cpp.o"), json!({ "seconds": 3000 }))
        };
        let objects = Value::from_iter(["sd-cli", "sd-server"].map(slow));
        project.write(
            "first/cache/ccache/linux-x64-cpu.json",
            json!({ "jobs": 1, "objects": objects }).to_string(),
        );
        in_folder(&project, "first", &["--jobs", "1", "--fan-out", "objects"])
    };
    first_job().says("lacks 8 of 8 objects").says("is left to 3 shards");
    assert!(project.assets().is_empty());
    in_folder(&project, "first", &[]);
    first_job().says("lacks 0 of 8").says("8 of 8 hits");
    // Any edit also changes the object that holds the version.
    project.append("source/ggml/base.c", "int quick_to_compile;");
    first_job().says("lacks 2 of 8").says("6 of 8 hits");

    // The shards compile only what is missing, and the finishing job has the rest in its cache.
    project.append("source/examples/main.cpp", "int slow_to_compile;");
    first_job().says("lacks 3 of 8").says("is left to 2 shards");
    for (shard, share) in [("1of2", "of 2 hits"), ("2of2", "of 1 hits")] {
        in_folder(&project, shard, &["--shard", shard, "--objects", "objects"]).says(share);
    }
    in_folder(&project, "first", &["--objects", "objects"]).says("8 of 8 hits");

    // Nothing in the source or the configuration shows that the runner's compiler has changed.
    project.write("shim/flags", "-DUPDATED");
    first_job().says("lacks 8 of 8").says("is left to 3 shards");
}
