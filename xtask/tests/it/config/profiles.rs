//! A leg's `profiles`, as far as `check`, `plan` and `which` show them.

use serde_json::json;

use crate::harness::Project;

fn with(id: &str, profiles: &str) -> Project {
    let project = Project::new();
    project.add_to_leg(id, &format!("profiles = {{ {profiles} }}"));
    project
}

#[test]
fn targets_globs_and_lists_choose_among_the_legs_targets() {
    let profiles =
        "a = ['gfx1201', 'GFX110?'], b = 'gfx1030;gfx1151', c = ['wide'], none = ['gfx9*']";
    for (os, extension) in [("linux", "tar.gz"), ("windows", "zip")] {
        let project = with(&format!("{os}-x64-rocm"), profiles);
        project.edit("targets.toml", "radeon = [", "wide = ['gfx906', 'gfx1151']\nradeon = [");
        project.run(&["check"]).exits(0).says("`none` has none of the targets");
        let plan = project.run(&["plan", &format!("{os}-x64-rocm"), "--tag", "T", "--json"]).json();
        let asset = |name| format!("sd-T-{os}-x64-{name}.{extension}");
        let expected = json!([
            { "asset": asset("a"), "gfx": ["gfx1100", "gfx1101", "gfx1201"] },
            { "asset": asset("b-dgpu"), "gfx": ["gfx1030"] },
            { "asset": asset("b-igpu"), "gfx": ["gfx1151"] },
            { "asset": asset("c"), "gfx": ["gfx1151"] },
        ]);
        assert_eq!(plan["legs"][0]["profiles"], expected);
    }
}

#[test]
fn a_profile_that_cannot_work_is_refused() {
    for (id, profiles, remedy) in [
        ("linux-x64-rocm", "a = ['gfx1102']", "`gfx1102` is not among the leg's targets"),
        ("linux-x64-rocm", "a = ['radeom']", "did you mean `radeon`?"),
        ("linux-x64-rocm", "'a b' = ['gfx1100']", "part of a file name"),
        ("linux-x64-rocm", "a = ['gfx1100'], A = ['gfx1101']", "needs its own name"),
        ("linux-x64-rocm", "a = 'gfx1100;gfx1151', a-igpu = 'gfx1151'", "two profiles are named"),
        ("linux-x64-vulkan", "a = []", "the same code for every GPU"),
        ("linux-x64-cuda13", "cuda13-portable = ['sm_90']", "choose another name"),
        ("linux-x64-cuda13", "a = ['sm_80', 'sm_89']", "add sm_86 to the profile"),
        ("windows-x64-rocm", "bin-win = ['gfx1100']", "picks sd-"),
    ] {
        let project = with(id, profiles);
        project.keep_legs(&[id]);
        project.run(&["check"]).exits(2).says(remedy);
    }
}

#[test]
fn two_legs_may_not_split_a_backends_targets() {
    let project = Project::new();
    let text = project.read("targets.toml");
    let leg = text.split("[[leg]]").find(|leg| leg.contains("\"linux-x64-rocm\"")).unwrap();
    let second = leg.replace("linux-x64-rocm", "second").replace("{version}", "instinct");
    project.append("targets.toml", &format!("[[leg]]{}", second.replace("radeon", "gfx942")));
    project.run(&["check"]).exits(2).says("even gfx942").says("give it `profiles`");
}

#[test]
fn which_gives_the_smallest_first_and_no_ptx_for_a_dropped_card() {
    let project =
        with("linux-x64-cuda13", "older = ['sm_7?', 'sm_8?'], newer = ['sm_90', 'sm_1??']");
    let answer = project.run(&["which", "RTX 4090"]).exits(0).never_says("newer");
    assert!(answer.stdout.lines().nth(3).unwrap().starts_with("sd-<tag>-linux-x64-older.tar.gz"));
    project.run(&["which", "H100"]).exits(0).says("newer").never_says("older");
    project.run(&["which", "sm_121"]).exits(0).says("newer").never_says("older");
}

#[test]
fn which_needs_no_checkout_and_sends_other_cards_to_vulkan_or_metal() {
    let nowhere = Project::empty();
    nowhere.run(&["which", "RX 9070"]).exits(0).says("rocm-gfx120X.tar.gz").never_says("gfx110X");
    for card in ["Intel Arc B580", "Radeon RX 580"] {
        nowhere.run(&["which", card]).exits(0).says("through Vulkan").never_says("Darwin");
    }
    for card in ["Apple M1", "m4 max"] {
        nowhere.run(&["which", card]).exits(0).says("through Metal").never_says("vulkan");
    }
}

#[test]
fn studios_rules_hold_only_for_a_project_that_serves_studio() {
    let project = with("linux-x64-cuda13", "cuda13-portable = ['sm_90']");
    project.run(&["list"]).exits(2).says("choose another name");
    project.append("targets.toml", "[project]\nname = 'stable-diffusion.cpp'\nstudio = false\n");
    project.run(&["list"]).exits(0);
}
