//! A checkout gives the configured source's tree, or says what differs and is local-only.

use xtask::host::files;

use super::{archived_text, unpacked};
use crate::harness::Run;
use crate::harness::repository::Repository;
use crate::harness::today::{SERIES, Today};

const FORK: [&str; 2] = ["--source", "fork"];
const PATCH: &str = "--- a/LICENSE\n+++ b/LICENSE\n@@ -1 +1 @@\n\
                     -A stand-in licence text for the test project.\n+Patched.\n";

fn with_patch() -> (Today, Repository) {
    let today = Today::new();
    today.project.write("own.patch", PATCH);
    today.project.edit(
        "targets.toml",
        "pins_file",
        "patches = [{ file = 'own.patch' }]\npins_file",
    );
    let fork = today.check_out();
    (today, fork)
}

#[track_caller]
fn differs(today: &Today, difference: &str) {
    let archive = today.source(&FORK).exits(0).says("local only").says(difference).json();
    for source in ["fork", archive["path"].as_str().unwrap()] {
        let mut build = today.command(&["build-leg", "--release", "--source", source]);
        Run::of(&mut build).exits(2).says(difference);
    }
}

#[test]
fn a_clean_checkout_gives_the_configured_tree_and_tag() {
    let (today, _fork) = with_patch();
    let configured = today.prepared();
    let label = |prepared| {
        let text = archived_text(&today.project, prepared, "sd-source.json");
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["tree_sha256"].clone()
    };
    let checked_out = today.source(&FORK).exits(0).never_says("local only").json();
    assert_eq!(label(&checked_out), label(&configured));
    assert_eq!(checked_out["tag"], configured["tag"]);
    assert_eq!(checked_out["patches"], configured["patches"]);
    assert_eq!(archived_text(&today.project, &checked_out, "LICENSE"), "Patched.\n");
}

#[test]
fn other_work_is_named_and_cannot_be_released() {
    let (today, fork) = with_patch();
    today.project.write("fork/LICENSE", "Mine.\n");
    differs(&today, "uncommitted changes in LICENSE");
    differs(&today, "the patch own.patch does not apply");
    fork.commit_all();
    differs(&today, "origin/HEAD is at");
    fork.git(&["remote", "set-url", "origin", "https://github.com/else/sd"]);
    differs(&today, "a checkout of else/sd");
}

#[test]
fn a_missing_submodule_or_pin_is_named_and_cannot_be_released() {
    let today = Today::new();
    let url = format!("https://github.com/unslothai/stable-diffusion.cpp/pull/8/commits/{:040}", 7);
    today.sd.commit("scripts/unsloth/pr-set.json", &format!("{{\"prs\": [\"{url}\"]}}"));
    today.check_out().git(&["submodule", "deinit", "thirdparty/cutlass"]);
    differs(&today, "git submodule update --init thirdparty/cutlass");
    differs(&today, "of pull request #8");
}

#[test]
fn a_series_that_was_applied_by_hand_is_not_applied_twice() {
    let today = Today::new();
    let fork = today.check_out();
    let apply =
        |name: &str| fork.git(&["-C", "ggml", "apply", &format!("../{SERIES}/{name}.patch")]);
    apply("0001-fused-rope");
    today.source(&FORK).exits(1).says("0001-fused-rope.patch does not apply");
    apply("0002-faster-rope");
    apply("0003-cudnn-attention");
    let prepared = today.source(&FORK).exits(0).says("uncommitted changes in ggml").json();
    let text = |prepared| archived_text(&today.project, prepared, "ggml/base.c");
    assert_eq!(text(&prepared), text(&today.prepared()));
}

#[test]
fn a_checkout_with_converted_line_endings_is_patched_and_says_so() {
    let today = Today::new();
    let fork = today.check_out();
    for folder in [".", "ggml"] {
        fork.git(&["-C", folder, "config", "core.autocrlf", "true"]);
        fork.git(&["-C", folder, "read-tree", "--empty"]);
        fork.git(&["-C", folder, "reset", "--quiet", "--hard"]);
    }
    let prepared = today.source(&FORK).exits(0).says("git changed the line endings of").json();
    assert!(archived_text(&today.project, &prepared, "ggml/base.c").contains("return 2;"));
}

#[test]
fn a_change_that_git_status_does_not_show_is_found_by_its_content() {
    let today = Today::new();
    let fork = today.check_out();
    let says = |difference: &str| {
        today.source(&FORK).exits(0).says("local only").says(difference);
    };
    let flags = [(".", "--assume-unchanged", "LICENSE"), ("ggml", "--skip-worktree", "registry.c")];
    for (folder, flag, file) in flags {
        let path = format!("fork/{folder}/{file}");
        let original = today.project.read(&path);
        fork.git(&["-C", folder, "update-index", flag, file]);
        today.project.append(&path, "\n");
        says(file);
        files::remove(&today.project.path(&path)).unwrap();
        says(file);
        today.project.write(&path, original);
    }

    fork.git(&["-C", "ggml", "config", "status.showUntrackedFiles", "no"]);
    today.project.write("fork/ggml/new.c", "");
    says("ggml/new.c");
    today.project.write("fork/.git/modules/leejet-ggml/info/exclude", "new.c\n");
    let prepared = today.source(&FORK).exits(0).never_says("local only").json();
    assert!(!unpacked(&today.project, &prepared).join("ggml/new.c").exists());

    fork.git(&["config", "submodule.leejet-ggml.ignore", "all"]);
    Repository { folder: fork.folder.join("ggml") }.commit("other.c", "");
    says("ggml/other.c");

    fork.git(&["config", "filter.hide.clean", "grep -v hidden"]);
    today.project.write("fork/.git/info/attributes", "LICENSE filter=hide\n");
    today.project.append("fork/LICENSE", "hidden\n");
    says("LICENSE, or ran a filter");
}

#[test]
fn a_checkout_that_git_cannot_read_is_local_only() {
    let today = Today::new();
    for damaged in [".git/HEAD", ".git/index", ".git/objects", "ggml/.git"] {
        files::remove(&today.project.path("fork")).unwrap();
        today.check_out();
        files::remove(&today.project.path(&format!("fork/{damaged}"))).unwrap();
        today.project.write(&format!("fork/{damaged}"), "damaged");
        differs(&today, "git cannot read the checkout");
    }
    files::remove(&today.project.path("fork/ggml/.git")).unwrap();
    differs(&today, "git cannot read the checkout");
}

#[test]
fn a_shallow_clone_is_local_only_if_it_hides_the_base_release() {
    let today = Today::new();
    today.sd.commit("later", "");
    let fork = today.check_out();
    fork.git(&["fetch", "--quiet", "--depth=2"]);
    let prepared = today.source(&FORK).exits(0).never_says("local only").json();
    assert_eq!(prepared["tag"], today.prepared()["tag"]);
    fork.git(&["fetch", "--quiet", "--depth=1"]);
    differs(&today, "git fetch --unshallow");
}
