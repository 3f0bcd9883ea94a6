//! Archives as the source: ours, and anyone's.

use xtask::host::{digest, files};

use super::{archived_text, prepare, run_source, unpacked, write_tar, write_tree};
use crate::harness::Project;
use crate::harness::repository::Upstream;
use crate::harness::today::Today;

#[test]
fn our_archive_keeps_its_stamp_packed_or_unpacked_until_it_is_edited() {
    let Upstream { project, .. } = Upstream::new();
    let original = prepare(&project, "trial");
    assert_eq!(prepare(&project, original["path"].as_str().unwrap()), original);
    let folder = unpacked(&project, &original);
    assert_eq!(prepare(&project, folder.to_str().unwrap()), original);

    files::write(&folder.join("src/main.cpp"), "edited").unwrap();
    assert_eq!(prepare(&project, folder.to_str().unwrap())["source_repo"], "local");
    write_tar(&folder, "sd", &project.path("edited.tar.gz"));
    run_source(&project, &["--source", "edited.tar.gz"]).exits(1).says("damaged, or was edited");
}

#[test]
fn the_tree_is_found_below_another_project_and_is_unpacked_once() {
    let project = Project::new();
    project.write("binding/CMakeLists.txt", "project(binding)\n");
    write_tree(&project.path("binding/vendor/sd"));
    write_tar(&project.path("binding"), "binding-1.0", &project.path("binding.crate"));
    let arguments = ["--source", "binding.crate"];

    let prepared = run_source(&project, &arguments).exits(0).says("unpacking").json();

    assert_eq!(archived_text(&project, &prepared, "CMakeLists.txt"), "project(stable-diffusion)\n");
    let sha256 = digest::sha256_file(&project.path("binding.crate")).unwrap();
    assert_eq!(prepared["source_commit"], sha256);
    assert!(!run_source(&project, &arguments).exits(0).stderr.contains("unpacking"));
}

#[test]
fn an_archive_with_two_trees_or_half_of_one_is_refused() {
    let project = Project::new();
    write_tree(&project.path("both/old"));
    write_tree(&project.path("both/new"));
    write_tar(&project.path("both"), "both", &project.path("both.tgz"));
    run_source(&project, &["--source", "both.tgz"]).exits(2).says("are source trees");
    let whole = std::fs::read(project.path("both.tgz")).unwrap();
    project.write("half.tgz", &whole[..whole.len() / 2]);
    run_source(&project, &["--source", "half.tgz"]).exits(1).says("cannot unpack half.tgz");
}

#[test]
fn an_archive_from_other_patches_pins_or_series_than_todays_is_local_only() {
    let upstream = Upstream::new();
    let project = &upstream.project;
    let hunk = |old, new| format!("--- a/src/main.cpp\n+++ b/src/main.cpp\n{old}{new}");
    project.write("a.patch", hunk("@@ -1,2 +1,2 @@\n-one\n", "+1\n two\n"));
    project.write("b.patch", hunk("@@ -8,2 +8,2 @@\n eight\n-nine\n", "+9\n"));
    let patches = "patches = [{ file = 'a.patch' }, { file = 'b.patch' }]";
    upstream.configure(patches);
    let prepared = prepare(project, "trial");
    let folder = unpacked(project, &prepared);
    let pin = format!("pins = [{{ pr = 3, commit = '{:040}' }}]\n{patches}", 7);
    let edits = [
        ("a.patch", "+1", "+I", "patch a.patch"),
        ("targets.toml", patches, "", "patch b.patch"),
        (
            "targets.toml",
            patches,
            "patches = [{ file = 'b.patch' }, { file = 'a.patch' }]",
            "order",
        ),
        ("targets.toml", "'a.patch'", "'a.patch', in = 'ggml'", "folder of patch a.patch"),
        ("targets.toml", patches, &pin, "pin 3"),
        ("targets.toml", "patches =", "pins_file = 'pr-set.json'\npatches =", "pins file"),
        ("targets.toml", "patches =", "patch_series = [{ folder = 'p' }]\npatches =", "series 1"),
        ("targets.toml", "frontend = \"skip\"", "frontend = 'fetch'", "submodule frontend"),
    ];
    for source in [prepared["path"].as_str().unwrap(), folder.to_str().unwrap()] {
        for (file, old, new, setting) in edits {
            let original = project.read(file);
            project.edit(file, old, new);
            let run = run_source(project, &["--source", source, "--out", "again"]).exits(0);
            run.says("local only").says(setting).says("run `source` again");
            project.write(file, original);
        }
        run_source(project, &["--source", source, "--out", "again"])
            .exits(0)
            .never_says("local only");
    }
}

#[test]
fn an_archive_without_settings_is_releasable_only_if_its_own_tree_holds_every_patch() {
    let today = Today::new();
    let folder = unpacked(&today.project, &today.prepared());
    let label = folder.join("sd-source.json");
    let mut facts: serde_json::Value = files::read_json(&label).unwrap();
    facts.as_object_mut().unwrap().remove("settings").unwrap();
    files::write_json(&label, &facts).unwrap();
    write_tar(&folder, "sd", &today.project.path("old.tar.gz"));
    today.source(&["--source", "old.tar.gz"]).exits(0).never_says("local only");

    today.project.write("own.patch", super::patches::KERNEL_PATCH);
    today.project.edit(
        "targets.toml",
        "pins_file",
        "patches = [{ file = 'own.patch' }]\npins_file",
    );
    today.source(&["--source", "old.tar.gz"]).exits(0).says("local only").says("does not record");
}
