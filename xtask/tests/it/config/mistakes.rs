//! Each mistake exits with 2, points at its line and suggests the fix.

use crate::harness::Project;

/// Replaces `old` by `new`, whose last line must be the one that is shown.
#[track_caller]
fn refused(old: &str, new: &str, remedy: &str) {
    let project = Project::new();
    let before = project.read("targets.toml");
    project.edit("targets.toml", old, new);
    let line = before[..before.find(old).unwrap()].matches('\n').count() + new.lines().count();
    project.run(&["check"]).exits(2).says(&format!("targets.toml:{line}:")).says(remedy);
}

#[track_caller]
fn refused_in_leg(id: &str, line: &str, remedy: &str) {
    refused(&format!("id = \"{id}\""), &format!("id = \"{id}\"\n{line}"), remedy);
}

#[test]
fn an_unknown_key_or_name_gets_the_nearest_one() {
    refused("required = true", "requried = true", "did you mean `required`?");
    refused("os = \"linux\"", "os = \"linx\"", "did you mean `linux`?");
    refused("floor = \"ubuntu-22\"", "floor = \"ubuntu22\"", "did you mean `ubuntu-22`?");
    refused("gfx = [\"radeon\"]", "gfx = [\"radeom\"]", "did you mean `radeon`?");
}

#[test]
fn a_gpu_target_must_exist_in_the_pinned_sdk() {
    refused("\"gfx1201\"", "\"gxf1201\"", "did you mean `gfx1201`?");
    refused("\"gfx1201\"", "\"gfx1210\"", "there is no gfx1210");
    refused("\"gfx1201\"", "\"gfx942\"", "no gfx942 device wheel for windows");
    refused("\"gfx1201\"", "\"sm_89\"", "sm_89 is a cuda target");
    refused("\"sm_75\"", "\"sm_61\"", "CUDA 13.3.0 cannot compile sm_61");
}

#[test]
fn gpu_targets_are_never_left_to_the_build_machine() {
    refused("gfx = [\"radeon\"]", "gfx = [\"native\"]", "name the targets");
    refused("gfx = [\"radeon\"]", "gfx = []", "empty gfx list");
    refused("gfx = [\"nvidia\"]", "gfx = []", "gfx = [\"sm_89\"]");
    refused_in_leg("linux-x64-cpu", "gfx = [\"gfx1100\"]", "leave gfx empty");
}

#[test]
fn a_leg_is_possible_and_unique() {
    refused("backend = \"cpu\"", "backend = \"metal\"", "choose from: cpu, vulkan");
    refused("id = \"linux-arm64-cpu\"", "id = \"linux-x64-cpu\"", "two legs have the id");
    refused("\"win-vulkan-x64\"", "\"WIN-cpu-x64\"", "its own label");
    refused("shards = 2", "shards = 0", "give 1 to 64");
}

#[test]
fn a_define_cannot_contradict_its_leg() {
    refused_in_leg("linux-x64-rocm", "defines.SD_HIPBLAS = false", "SD_HIPBLAS and GGML_HIP");
    refused_in_leg("linux-x64-cpu", "defines.GGML_HIP = \"ON\"", "use backend = \"rocm\"");
    refused_in_leg("linux-x64-cpu", "defines.GGML_NATIVE = 1", "build machine's processor");
    refused_in_leg("linux-x64-rocm", "defines.GPU_TARGETS = \"gfx1100\"", "the leg's `gfx`");
    refused_in_leg("linux-x64-cpu", "defines.\"GGML_HIP:BOOL\" = true", "bare variable name");
}

#[test]
fn a_preset_cannot_turn_on_ggml_hip_alone() {
    let project = Project::new();
    project.edit("cmake-presets/backends.json", "\"SD_HIPBLAS\": \"ON\",", "");
    project.run(&["plan"]).exits(2).says("needs SD_HIPBLAS and GGML_HIP on");
}

#[test]
fn a_name_that_studio_would_mistake_fails_the_check() {
    let project = Project::new();
    project.run(&["check"]).exits(0);
    project.run(&["check", "--tag", "my-cuda-fix"]).exits(2).says("on linux x64 cpu picks nothing");
    project.edit("targets.toml", "win-cpu-x64", "win-x64");
    project.run(&["check"]).exits(2).says("Studio 2026.8.19 on windows x64 cpu picks");
}

#[test]
fn a_name_that_goes_wrong_only_without_an_optional_leg_fails_the_check() {
    let project = Project::new();
    project.edit("targets.toml", "22.04-x86_64-vulkan", "24.04-x86_64-vulkan-no-rocm");
    project.run(&["check"]).exits(2).says("linux x64 rocm picks").says("linux-x64-rocm fail");
}

const ENTRIES: &str = r#"
[sources.fork]
git = "a/b"
patch_series = [{ folder = "scripts/patches" }]
[fixes.memory]
reason = "no model loads"
commit = "1234567"
[strings.int8]
feature = "INT8"
text = "i8"
in = "programs"
present = true
gfx = ["gfx11??"]
reason = "it is slow"
[downloads.headers]
url = "http://127.0.0.1:9/headers.zip"
sha256 = "1111111122222222333333334444444455555555666666667777777788888888"
version = "1"
option = "WITH_HEADERS"
define = "HEADERS"
"#;

#[test]
fn an_entry_that_no_leg_names_is_named_by_check() {
    let project = Project::new();
    project.append("targets.toml", ENTRIES);
    project.run(&["list"]).exits(0);
    project.run(&["check"]).exits(0).says("no leg names [fixes.memory]").says("[strings.int8]");
}

#[test]
fn a_shared_entry_that_could_not_work_is_refused() {
    let cases = [
        ("ggml = \"fetch\"", "ggml = \"fetsh\"", "did you mean `fetch`?"),
        ("ggml = \"fetch\"", "ggml = { keep = [\"../src\"] }", "without `..`"),
        ("\"gfx11??\"", "\"gfx11\"", "`gfx11` matches no GPU target"),
        ("\"11111111", "\"", "64 hex digits"),
        ("folder = \"scripts", "folder = \"../scripts", "must lie inside the source"),
        ("feature = \"INT8\"", "", "add `feature`"),
    ];
    for (old, new, remedy) in cases {
        let project = Project::new();
        project.append("targets.toml", ENTRIES);
        project.edit("targets.toml", old, new);
        project.run(&["list"]).exits(2).says("targets.toml:").says(remedy);
    }
}
