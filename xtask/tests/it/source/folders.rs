//! A user's folder as the source, and the cache of trees.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use xtask::config::Config;
use xtask::host::Workspace;
use xtask::host::files;

use super::{MAIN_TEXT, prepare, require_fix, run_source, unpacked, write_tree};
use crate::harness::Project;
use crate::harness::repository::Repository;

fn project_with_tree() -> Project {
    let project = Project::new();
    write_tree(&project.path("sd"));
    project
}

fn commit_all(repository: &Repository) -> String {
    repository.git(&["add", "--all"]);
    let head = repository.commit(".gitignore", "*.log\n");
    repository.git(&["tag", "master-10-abc1234"]);
    head
}

#[test]
fn a_checkout_is_named_by_its_history_and_is_left_untouched() {
    let project = project_with_tree();
    let checkout = Repository::init(&project.path("sd"));
    let head = commit_all(&checkout);
    checkout.git(&["remote", "add", "origin", "https://github.com/fork/sd.git"]);
    // The same text with a new time, which tempts git to refresh its index.
    project.write("sd/src/main.cpp", MAIN_TEXT);
    let state = || -> Vec<(PathBuf, Vec<u8>)> {
        let listed = files::files_below(&checkout.folder).unwrap().into_iter();
        listed.map(|file| (file.clone(), fs::read(checkout.folder.join(file)).unwrap())).collect()
    };
    let before = state();

    let prepared = prepare(&project, "sd");

    assert_eq!(prepared["tag"], format!("master-10-abc1234-u{}", &head[..7]));
    assert_eq!(prepared["source_repo"], "fork/sd");
    assert!(state() == before);
}

#[test]
fn an_edit_changes_the_tag_and_a_build_does_not() {
    let project = project_with_tree();
    project.write("sd/tracked/CMakeCache.txt", "");
    commit_all(&Repository::init(&project.path("sd")));
    let clean = prepare(&project, "sd");
    assert_eq!(clean["patches"], json!([]));
    for output in ["run.log", "out/CMakeCache.txt", "dist/sd.zip", "weights/model.gguf"] {
        project.write(&format!("sd/{output}"), "output");
    }
    for _ in 0..2 {
        let run = run_source(&project, &["--source", "sd", "--work-dir", "sd/work"]);
        assert_eq!(run.exits(0).json(), clean);
    }
    files::remove(&project.path("sd/work")).unwrap();

    project.write("sd/src/new.cpp", "first");
    let added = prepare(&project, "sd");
    assert_eq!(added["patches"], json!(["uncommitted changes"]));
    assert!(unpacked(&project, &added).join("src/new.cpp").exists());
    project.write("sd/src/new.cpp", "second");
    assert_ne!(prepare(&project, "sd")["tag"], added["tag"]);
    assert_ne!(clean["tag"], added["tag"]);
}

#[test]
fn a_folder_inside_another_repository_is_known_by_its_content_alone() {
    let (alone, nested) = (project_with_tree(), project_with_tree());
    commit_all(&Repository::init(&nested.path("")));
    let prepared = prepare(&nested, "sd");
    assert_eq!(prepared, prepare(&alone, "sd"));
    assert!(prepared["tag"].as_str().unwrap().starts_with("local-"));
    // An empty `.git` sends git looking further up.
    files::create_folder(&nested.path("sd/.git")).unwrap();
    assert_eq!(prepared, prepare(&nested, "sd"));
}

#[test]
fn a_folder_that_cannot_be_built_is_explained() {
    let project = project_with_tree();
    run_source(&project, &["--source", "cmake-presets"]).exits(2).says("no CMakeLists.txt");
    files::remove(&project.path("sd/ggml/kernel.c")).unwrap();
    run_source(&project, &["--source", "sd"]).exits(2).says("git submodule update --init ggml");
}

#[test]
fn a_required_text_is_asked_only_of_legs_with_its_targets() {
    let project = project_with_tree();
    require_fix(&project, "file = \"ggml/kernel.c\"\ntext = \"report()\"\ngfx = [\"gfx942\"]");
    prepare(&project, "sd");
    project.edit("targets.toml", "[\"gfx942\"]", "[\"gfx1151\"]");
    run_source(&project, &["--source", "sd"]).exits(1).says("does not contain \"report()\"");
    project.append("sd/ggml/kernel.c", "report();\n");
    prepare(&project, "sd");
}

#[test]
fn a_required_commit_is_not_assumed_where_there_is_no_history() {
    let project = project_with_tree();
    require_fix(&project, "commit = \"abcdef0\"");
    run_source(&project, &["--source", "sd"]).exits(1).says("no history");
}

#[test]
fn old_trees_are_evicted_but_never_one_that_is_in_use() {
    let project = project_with_tree();
    let config = Config::load(&project.path("targets.toml")).unwrap();
    let workspace = Workspace { work: project.path("work"), cache: project.path("cache") };
    let obtain = |text: &str| {
        project.write("sd/src/main.cpp", text);
        xtask::source::obtain(&config, &workspace, project.path("sd").to_str(), None).unwrap()
    };
    let held = obtain("held");
    let dropped = obtain("dropped").tree;
    for edit in 0..8 {
        obtain(&edit.to_string());
    }
    assert_eq!(files::read_text(&held.tree.join("src/main.cpp")).unwrap(), "held");
    assert!(!dropped.exists());
}
