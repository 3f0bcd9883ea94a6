//! The timings of a build, and the order and the shards that the next one gets from them.

use serde_json::{Value, json};
use xtask::host::files;

use crate::harness::Project;
use crate::harness::fixture::host_leg;

fn timings_path() -> String {
    format!("cache/ccache/{}.json", host_leg())
}

/// Pretends that the objects with `name` in theirs took this long, and all others a second.
fn slow_down(project: &Project, name: &str, seconds: u32) {
    let mut timings: Value = files::read_json(&project.path(&timings_path())).unwrap();
    timings["jobs"] = json!(1);
    for (object, timed) in timings["objects"].as_object_mut().unwrap() {
        assert!(timed["seconds"].as_f64().unwrap() > 0.0, "{object}");
        timed["seconds"] = json!(if object.contains(name) { seconds } else { 1 });
    }
    project.write(&timings_path(), timings.to_string());
}

#[test]
fn the_longest_object_starts_first_by_guess_and_then_by_measurement() {
    let project = Project::with_source();
    let first_object = |folder: &str| {
        project.build(&["--jobs", "1", "--work-dir", folder, "--cache-dir", "cache"]).exits(0);
        let log = project.read(&format!("{folder}/legs/{}/build.log", host_leg()));
        log.lines().find(|line| line.contains("] Building")).unwrap().to_owned()
    };
    assert!(first_object("guessed").contains("stable-diffusion.cpp.o"));
    slow_down(&project, "registry.c", 500);
    assert!(first_object("measured").contains("registry.c.o"));
    project.write(&timings_path(), "{ cut off");
    assert!(first_object("damaged").contains("stable-diffusion.cpp.o"));
}

#[test]
fn a_failed_build_keeps_its_times_and_unwritable_times_fail_no_build() {
    let project = Project::with_source();
    project.append("source/ggml/registry.c", "#error late");
    project.build(&["--jobs", "1", "--cache-dir", "cache"]).exits(1);
    let timings: Value = files::read_json(&project.path(&timings_path())).unwrap();
    let objects = timings["objects"].as_object().unwrap();
    let (_, first) =
        objects.iter().find(|(name, _)| name.contains("stable-diffusion.cpp.o")).unwrap();
    assert_ne!(first["seconds"], 110.0, "that is the guess, and the object was compiled");
    assert_eq!(objects.len(), 8, "the next plan would take a part of the leg for all of it");

    project.edit("source/ggml/registry.c", "#error late", "");
    files::remove(&project.path(&timings_path())).unwrap();
    project.write(&format!("{}/in the way", timings_path()), "");
    project.build(&["--cache-dir", "cache"]).exits(0).says("times were not recorded");
}

#[test]
fn jobs_follow_the_work_and_the_longest_shards_queue_first() {
    let project = Project::with_source();
    project.add_to_leg("windows-x64-rocm", "shards = 2");
    project.edit("targets.toml", "[release]\n", "[release]\nconcurrent_jobs = 5\n");
    for (id, count) in [("linux-x64-cuda12", 40), ("windows-x64-rocm", 90)] {
        let object = |index: u32| (index.to_string(), json!({ "seconds": 100, "reads": [] }));
        let objects = Value::from_iter((0..count).map(object));
        let timings = json!({ "configuration": "", "jobs": 1, "files": [], "objects": objects });
        project.write(&format!("target/sd/cache/ccache/{id}.json"), timings.to_string());
    }
    let legs = "linux-x64-cuda12,windows-x64-rocm,macos-x64-cpu";
    let rows = project.run(&["matrix", "--source", "source", "--only", legs]).exits(0).json();
    let rows = rows["include"].as_array().unwrap().iter();
    let shards = Vec::from_iter(rows.map(|row| row["shard"].as_str().unwrap()));
    assert_eq!(shards, ["", "1of3", "2of3", "3of3", "", "1of2", "2of2", ""]);
}
