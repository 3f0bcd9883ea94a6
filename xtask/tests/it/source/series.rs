//! The patches that a fork keeps in its own tree.

use serde_json::json;
use xtask::host::files;

use super::{archived_text, prepare, run_source, unpacked, write_tar, write_tree};
use crate::harness::Project;
use crate::harness::repository::{Repository, Upstream};
use crate::harness::today::{SERIES, Today};

#[test]
fn a_series_is_applied_in_name_order_and_only_once() {
    let today = Today::new();
    let prepared = today.prepared();
    let patched = archived_text(&today.project, &prepared, "ggml/base.c");
    assert!(patched.ends_with("ggml_rope_pe_permute(void) { return 2; }\n"), "{patched}");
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
fn patches_that_nothing_applies_are_in_the_stamp() {
    let today = Today::new();
    today.sd.commit("fixes/late.diff", "");
    let prepared = today.source(&[]).exits(0).says("add the folder to the source's").json();
    let lack = "nothing applies the patches in the source's fixes/ (1 of them)";
    assert_eq!(prepared["left_out"], json!([lack]));
}

#[test]
fn a_series_that_is_missing_or_partly_skipped_stops_the_run() {
    let today = Today::new();
    let head = today.sd.commit(&format!("{SERIES}/README.md"), "@@ -1 +1 @@ is a hunk's header\n");
    today.prepared();
    let last = format!("{SERIES}/0003-cudnn-attention.patch");
    for name in ["sub/3.patch", "3.diff", "3.PATCH", "3.patch.txt", "3"] {
        files::create_folder(&today.sd.folder.join(SERIES).join("sub")).unwrap();
        today.sd.git(&["mv", &last, &format!("{SERIES}/{name}")]);
        today.sd.commit_all();
        today.source(&[]).exits(1).says(&format!("{SERIES}/{name} would be skipped"));
        today.sd.git(&["reset", "--quiet", "--hard", &head]);
    }
    today.sd.git(&["mv", SERIES, "moved"]);
    today.sd.commit_all();
    let missing = format!("the source has no patch in {SERIES}");
    today.source(&[]).exits(1).says(&missing).says("`patch_series` of [sources.mirror]");
    today.check_out();
    today.source(&["--source", "fork"]).exits(0).says("local only").says(&missing);
}

#[test]
fn each_way_of_configuring_a_series_has_its_own_tag() {
    let Upstream { project, sd, .. } = Upstream::new();
    for name in ["a", "b"] {
        let patch = format!("--- /dev/null\n+++ b/{name}.h\n@@ -0,0 +1 @@\n+new\n");
        sd.commit(&format!("series-{name}/1.patch"), &patch);
    }
    let plain = project.read("targets.toml");
    let lists = [
        "",
        "{ folder = 'series-a' }",
        "{ folder = 'series-a', in = 'ggml' }",
        "{ folder = 'series-a' }, { folder = 'series-b' }",
        "{ folder = 'series-b' }, { folder = 'series-a' }",
    ];
    let tags = lists.map(|list| {
        project.write("targets.toml", format!("{plain}patch_series = [{list}]\n"));
        prepare(&project, "trial")["tag"].as_str().unwrap().to_owned()
    });
    assert_eq!(tags[0], format!("{}-u{}", Upstream::RELEASE, &sd.head()[..7]));
    assert_eq!(std::collections::BTreeSet::from(tags).len(), lists.len());
}

/// Three functions that look alike. The first has the fix from the start, and the last never.
fn functions(is_second_fixed: bool) -> String {
    let function = |name: &str, is_fixed: bool| {
        let fix = if is_fixed { "fix\n" } else { "" };
        format!("{name}\n1\n2\n{fix}3\n4\nend\n")
    };
    function("a", true) + &function("b", is_second_fixed) + &function("c", false)
}

#[test]
fn a_patch_applies_once_and_in_its_own_place_however_the_source_is_given() {
    let project = Project::new();
    let source = "git = 'sd'\nmin_age_hours = 0\npatch_series = [{ folder = 'series' }]";
    project.edit("targets.toml", "git = \"leejet/stable-diffusion.cpp\"", source);
    let write = |folder: &str, code: &str| {
        write_tree(&project.path(folder));
        project.write(&format!("{folder}/code.c"), code);
        let patch = "--- a/code.c\n+++ b/code.c\n@@ -9,4 +9,5 @@\n 1\n 2\n+fix\n 3\n 4\n";
        project.write(&format!("{folder}/series/1.patch"), patch);
    };
    write("sd", &functions(false));
    let checkout = Repository::init(&project.path("sd"));
    checkout.commit_all();
    checkout.git(&["tag", Upstream::RELEASE]);
    write("plain", &functions(false));
    write("by-hand", &functions(true));
    for folder in ["plain", "by-hand"] {
        write_tar(&project.path(folder), "sd", &project.path(&format!("{folder}.tgz")));
    }
    let fetched = prepare(&project, "upstream");
    let ours = unpacked(&project, &fetched);
    let ours = ours.to_str().unwrap();
    let archive = fetched["path"].as_str().unwrap();

    for source in ["upstream", "sd", "plain", "plain.tgz", "by-hand", "by-hand.tgz", archive, ours]
    {
        let prepared =
            run_source(&project, &["--source", source]).exits(0).never_says("local only").json();
        assert_eq!(archived_text(&project, &prepared, "code.c"), functions(true), "{source}");
        assert_eq!(prepared["patches"], json!(["1.patch"]));
    }
    project.write("sd/code.c", functions(true));
    project.write(&format!("{ours}/src/main.cpp"), "edited");
    for source in ["sd", ours] {
        let prepared =
            run_source(&project, &["--source", source]).exits(0).says("local only").json();
        assert_eq!(archived_text(&project, &prepared, "code.c"), functions(true), "{source}");
    }

    // Away from the patch's line numbers, nothing tells the functions apart.
    write("moved", &format!("more\n{}", functions(true)));
    run_source(&project, &["--source", "moved"]).exits(1).says("more context");
}

#[cfg(unix)]
#[test]
fn a_broken_link_in_a_series_stops_the_run() {
    let today = Today::new();
    std::os::unix::fs::symlink("../gone", today.sd.folder.join(SERIES).join("4.patch")).unwrap();
    today.sd.commit_all();
    today.check_out();
    for source in ["mirror", "fork"] {
        today.source(&["--source", source]).exits(1).says("4.patch is a broken link");
    }
}
