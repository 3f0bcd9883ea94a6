//! Patch files.

use serde_json::json;

use super::{archived_text, prepare, run_source};
use crate::harness::repository::{Repository, Upstream};

pub const KERNEL_PATCH: &str = "\
diff --git a/kernel.c b/kernel.c
--- a/kernel.c
+++ b/kernel.c
@@ -1 +1 @@
-abort();
+multiply();
";

fn with_kernel_patch(text: &str) -> Upstream {
    let upstream = Upstream::new();
    upstream.project.write("patches/int8.patch", text);
    upstream.configure("patches = [{ file = \"patches/int8.patch\", in = \"ggml\" }]");
    upstream
}

fn move_ggml(upstream: &Upstream, kernel: &str) {
    upstream.sd.stage_submodule("ggml", &upstream.ggml.commit("kernel.c", kernel));
    upstream.sd.commit("moved", "");
}

#[test]
fn a_patch_applies_inside_ggml_and_its_content_decides_the_tag() {
    let Upstream { project, sd, .. } = with_kernel_patch(KERNEL_PATCH);
    // Inside a repository, `git apply` skips paths that it takes to be outside its folder.
    Repository::init(&project.path(""));
    let patched = prepare(&project, "trial");
    assert_eq!(archived_text(&project, &patched, "ggml/kernel.c"), "multiply();\n");
    assert_eq!(patched["patches"], json!(["int8.patch"]));
    assert!(!patched["tag"].as_str().unwrap().ends_with(&sd.head()[..7]));

    project.write("patches/int8.patch", KERNEL_PATCH.replace('\n', "\r\n"));
    assert_eq!(prepare(&project, "trial"), patched);
    project.write("patches/int8.patch", KERNEL_PATCH.replace("multiply", "add"));
    assert_ne!(prepare(&project, "trial")["tag"], patched["tag"]);
}

#[test]
fn a_patch_that_is_upstream_says_so_every_time_and_leaves_the_tag_alone() {
    let upstream = with_kernel_patch(KERNEL_PATCH);
    move_ggml(&upstream, "multiply();\n");
    for _ in 0..2 {
        let run = run_source(&upstream.project, &["--source", "trial"]).exits(0);
        let prepared = run.says("int8.patch is already upstream").json();
        assert_eq!(prepared["patches"], json!([]));
        assert!(prepared["tag"].as_str().unwrap().ends_with(&upstream.sd.head()[..7]));
    }
}

#[test]
fn a_patch_that_conflicts_stops_the_run() {
    let upstream = with_kernel_patch(KERNEL_PATCH);
    move_ggml(&upstream, "rewritten();\n");
    let run = run_source(&upstream.project, &["--source", "trial"]);
    run.exits(1).says("int8.patch conflicts").says("kernel.c");
    assert!(!upstream.project.path("dist").exists());
}

#[test]
fn a_patch_that_may_or_may_not_be_upstream_is_not_guessed_at() {
    let hunk = "--- a/kernel.c\n+++ b/kernel.c\n@@ -2,3 +2,3 @@\n {\n-old\n+new\n }\n";
    let upstream = with_kernel_patch(hunk);
    move_ggml(&upstream, "a\n{\nnew\n}\nb\n{\nold\n}\nc\n");
    run_source(&upstream.project, &["--source", "trial"]).exits(1).says("more context");
}

#[test]
fn a_missing_patch_or_a_folder_outside_the_source_is_a_mistake() {
    let Upstream { project, .. } = with_kernel_patch(KERNEL_PATCH);
    project.edit("targets.toml", "patch\", in = \"ggml\"", "patch\", in = \"../ggml\"");
    run_source(&project, &["--source", "trial"]).exits(2).says("inside the source");
    project.edit("targets.toml", "int8.patch\", in = \"../", "absent.patch\", in = \"");
    run_source(&project, &["--source", "trial"]).exits(2).says("absent.patch");
}

#[test]
fn a_conflict_is_not_taken_for_upstream_because_other_code_looks_like_the_result() {
    let hunk = "--- a/kernel.c\n+++ b/kernel.c\n@@ -6,3 +6,3 @@\n {\n-old\n+new\n }\n";
    let upstream = with_kernel_patch(hunk);
    move_ggml(&upstream, "a\n{\nnew\n}\nb\n{\nrewritten\n}\nc\n");
    run_source(&upstream.project, &["--source", "trial"]).exits(1).says("looks like its result");
}

#[test]
fn a_patch_is_bytes_and_utf_16_is_named() {
    let Upstream { project, .. } = with_kernel_patch(KERNEL_PATCH);
    let mail = b"From: Jos\xe9\nSubject: Fix\n\n- a list\n+ another\n---\n kernel.c | 2 +-\n\n";
    let plain = KERNEL_PATCH.split_once('\n').unwrap().1;
    let accepted = [
        [mail, KERNEL_PATCH.as_bytes(), b"-- \n2.43.0\n"].concat(),
        format!("\u{feff}{plain}").into_bytes(),
    ];
    for patch in accepted {
        project.write("patches/int8.patch", patch);
        project.run(&["check"]).exits(0);
        let prepared = prepare(&project, "trial");
        assert_eq!(archived_text(&project, &prepared, "ggml/kernel.c"), "multiply();\n");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = format!("\u{feff}{KERNEL_PATCH}");
        project.write("patches/int8.patch", Vec::from_iter(text.encode_utf16().flat_map(to_bytes)));
        project.run(&["check"]).exits(2).says("int8.patch is in UTF-16");
        run_source(&project, &["--source", "trial"]).exits(2).says("int8.patch is in UTF-16");
    }
}

#[test]
fn a_patch_of_which_git_would_skip_a_part_is_refused() {
    let Upstream { project, .. } = with_kernel_patch(KERNEL_PATCH);
    let endings = [
        "+beyond_the_count();\n",
        "@@ ... @@\n-a\n+b\n",
        "  @@ -5 +5 @@\n  -a\n  +b\n",
        "Binary files a/logo.png and b/logo.png differ\n",
        "Only in b/src: new.c\n",
        "*** a/b.c\n--- b/b.c\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n",
        "--- a/sub\n+++ b/sub\n@@ -1 +1 @@\n-Subproject commit 1\n+Subproject commit 2\n",
    ];
    for ending in endings {
        project.write("patches/int8.patch", format!("{KERNEL_PATCH}{ending}"));
        run_source(&project, &["--source", "trial"]).exits(2).says("git would skip");
    }
    project.write("patches/int8.patch", "");
    project.run(&["check"]).exits(2).says("holds no change");
    project.edit(
        "targets.toml",
        "patches = [",
        "patches = [{ file = 'patches/int8.patch', in = 'ggml' }, ",
    );
    project.run(&["check"]).exits(2).says("applies once");
}
