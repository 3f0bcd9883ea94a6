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
    project.edit("targets.toml", "int8.patch", "absent.patch");
    run_source(&project, &["--source", "trial"]).exits(2).says("absent.patch");
}
