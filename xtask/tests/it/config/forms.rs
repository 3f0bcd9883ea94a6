//! Input as people write it gives the same plan as the clean form.

use serde_json::Value;

use crate::harness::{Project, Run};

const FILES: [&str; 3] =
    ["targets.toml", "cmake-presets/CMakePresets.json", "cmake-presets/backends.json"];

#[track_caller]
fn plan(project: &Project) -> Value {
    project.run(&["plan", "--json"]).exits(0).json()
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let project = Project::new();
    let clean = plan(&project);
    for file in FILES {
        project.write(file, format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    assert_eq!(plan(&project), clean);
}

#[test]
fn utf_16_is_named_as_the_cause() {
    for file in FILES {
        let project = Project::new();
        let text = format!("\u{feff}{}", project.read(file));
        project.write(file, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
        project.run(&["list"]).exits(2).says("UTF-8").says(file.rsplit('/').next().unwrap());
    }
}

#[test]
fn targets_and_repositories_may_be_pasted() {
    let project = Project::new();
    let clean = plan(&project);
    project.edit("targets.toml", "\"gfx1100\", \"gfx1101\"", "\"GFX1100;gfx1101\"");
    project.edit("targets.toml", "\"sm_75\", \"sm_80\", \"sm_86\"", "75, \"80-real\", \"8.6\"");
    project.edit("targets.toml", "gfx = [\"nvidia\"]", "gfx = \"75;80;86;89;90;100;120a\"");
    project.edit("targets.toml", "repo = \"", "repo = \"https://github.com/");
    assert_eq!(plan(&project), clean);
}

#[test]
fn one_line_adds_a_target_or_bumps_rocm() {
    let project = Project::new();
    project.edit("targets.toml", "\"gfx1201\",", "\"gfx1201\", \"gfx906\",");
    project.edit("targets.toml", "\"7.14.0\"", "\"7.15.0\"");
    for id in ["linux-x64-rocm", "windows-x64-rocm"] {
        let leg = &project.run(&["plan", id, "--json"]).exits(0).json()["legs"][0];
        assert!(leg["asset"].as_str().unwrap().contains("rocm-7.15.0"));
        assert!(leg["cmake"]["cache"]["GPU_TARGETS"].as_str().unwrap().ends_with(";gfx906"));
        project.run(&["toolchain", id, "--dry-run"]).says("rocm-sdk-device-gfx906==7.15.0");
    }
}

#[test]
fn check_fails_a_target_that_only_nightlies_have_and_the_file_still_opens() {
    let project = Project::new();
    project.edit("targets.toml", "\"gfx1201\",", "\"gfx1201\", \"gfx906\",");
    project.run(&["list"]).exits(0);
    project.run(&["check"]).exits(2).says("stable index has no gfx906 device wheel");
    project.edit("targets.toml", "\"7.14.0\"", "\"7.14.0a1\", index = \"https://nightly.invalid\"");
    project.run(&["check"]).exits(0);
}

#[test]
fn a_stored_unused_hipblaslt_is_accepted_and_changes_nothing() {
    let project = Project::new();
    let plan = || project.run(&["plan", "linux-x64-rocm", "--json"]).exits(0).stdout;
    let before = plan();
    project.add_to_leg("linux-x64-rocm", "unused_hipblaslt = false");
    project.run(&["check"]).exits(0);
    assert_eq!(plan(), before);
}

#[test]
fn the_configuration_is_found_from_below_or_by_flag() {
    let (project, elsewhere) = (Project::new(), Project::empty());
    Run::of(project.command(&["list"]).current_dir(project.path("cmake-presets")))
        .exits(0)
        .says("macos-x64-cpu");
    elsewhere.run(&["list"]).exits(2).says("run `init`");
    Run::of(elsewhere.command(&["list", "--config"]).arg(project.path("targets.toml"))).exits(0);
}
