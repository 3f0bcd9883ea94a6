//! The patches that a fork keeps in its own tree.

use serde_json::json;

use super::archived_text;
use crate::harness::today::{SERIES, Today};

#[test]
fn a_series_is_applied_in_name_order_and_leaves_the_tag_to_the_head() {
    let today = Today::new();
    let prepared = today.prepared();
    let patched = archived_text(&today.project, &prepared, "ggml/base.c");
    assert!(patched.ends_with("ggml_rope_pe_permute(void) { return 2; }\n"), "{patched}");
    assert_eq!(prepared["tag"], format!("master-982-0518b34-u{}", &today.sd.head()[..7]));
    let names = ["0001-fused-rope.patch", "0002-faster-rope.patch", "0003-cudnn-attention.patch"];
    assert_eq!(prepared["patches"], json!(names));
    // The archive holds the patch files too, and they must not be applied twice.
    let again = today.source(&["--source", prepared["path"].as_str().unwrap()]).exits(0);
    assert_eq!(again.json(), prepared);
}

#[test]
fn a_patch_that_does_not_apply_is_named_and_stops_the_run() {
    let today = Today::new();
    today.add_submodule("ggml", "leejet/ggml", &today.ggml.commit("base.c", "rewritten\n"));
    today.source(&[]).exits(1).says("patch 0001-fused-rope.patch does not apply").says("base.c");
    assert!(!today.project.path("archives").exists());
}

#[test]
fn patches_that_nothing_applies_are_warned_about() {
    let today = Today::new();
    today.sd.git(&["mv", SERIES, "moved"]);
    today.sd.commit("fixes/late.diff", "");
    today
        .source(&[])
        .exits(0)
        .says(&format!("the source has no patch in {SERIES}"))
        .says("nothing applies the patches in the source's moved/ (3 of them)")
        .says("the source's fixes/ (1 of them)");
}
