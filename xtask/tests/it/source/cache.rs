//! Whatever happens to the cache, a run gives the tree of a clean one.

use std::path::PathBuf;

use xtask::host::files;

use super::{archived_text, prepare, run_source};
use crate::harness::repository::{Repository, Upstream};
use crate::harness::{Project, entries};

pub fn cached(project: &Project, kind: &str) -> Vec<PathBuf> {
    let mut folders = entries(&project.path(&format!("target/sd/cache/sources/{kind}")));
    folders.retain(|path| path.is_dir());
    folders
}

#[test]
fn a_prepared_tree_that_was_edited_added_to_or_cut_is_made_again() {
    let Upstream { project, .. } = Upstream::new();
    let clean = prepare(&project, "trial");
    let entry = cached(&project, "trees").pop().unwrap();
    let facts = files::read_text(&entry.join("facts.json")).unwrap().replace("up/sd", "up/sd2");
    let edits = [
        ("tree/ggml/kernel.c", Some("abort( );")),
        ("tree/src/new.h", Some("")),
        ("tree/src/CMakeCache.txt", Some("")),
        ("tree/src/main.cpp", None),
        ("tree", None),
        ("facts.json", Some(facts.as_str())),
    ];
    for (path, text) in edits {
        match text {
            Some(text) => files::write(&entry.join(path), text).unwrap(),
            None => files::remove(&entry.join(path)).unwrap(),
        }
        let run = run_source(&project, &["--source", "trial"]).exits(0);
        assert_eq!(run.says("was changed").json(), clean, "{path}");
    }
    run_source(&project, &["--source", "trial"]).exits(0).never_says("was changed");
}

#[test]
fn a_cached_clone_is_kept_until_an_object_or_a_setting_in_it_is_changed() {
    let Upstream { project, sd, ggml } = Upstream::new();
    prepare(&project, "trial");
    sd.commit("newer", "");
    run_source(&project, &["--source", "trial"]).exits(0).never_says("was changed");

    // Git checks a well-formed object out under whatever name it finds it.
    let object = |repository: &Repository, revision: &str| {
        let hash = repository.git(&["rev-parse", revision]);
        format!("objects/{}/{}", &hash[..2], &hash[2..])
    };
    let kernel = object(&ggml, "HEAD:kernel.c");
    let other = sd.folder.join(".git").join(object(&sd, "HEAD:src/main.cpp"));
    for clone in cached(&project, "git") {
        files::write(&clone.join(&kernel), std::fs::read(&other).unwrap()).unwrap();
        files::write(&clone.join("info/attributes"), "* text eol=crlf\n").unwrap();
    }
    sd.commit("newest", "one\n");
    let prepared = prepare(&project, "trial");
    assert_eq!(archived_text(&project, &prepared, "ggml/kernel.c"), "abort();\n");
    assert_eq!(archived_text(&project, &prepared, "newest"), "one\n");
}
