//! The shipped configuration releases everything that the mirror does.

use xtask::config::Config;
use xtask::model::{Backend, Runtime};

use crate::harness::{Project, repository};

#[test]
fn the_release_has_the_mirrors_twelve_assets_and_rocm() {
    let config = Config::load(&repository().join("targets.toml")).unwrap();
    let labels = |required: bool| {
        let legs = config.release_legs().filter(|leg| leg.required == required);
        Vec::from_iter(legs.map(|leg| leg.label.as_str()))
    };
    let required = [
        "Linux-Ubuntu-22.04-x86_64",
        "Linux-Ubuntu-24.04-aarch64",
        "Linux-Ubuntu-22.04-x86_64-vulkan",
        "win-cpu-x64",
        "win-vulkan-x64",
        "Darwin-macOS-arm64",
        "Darwin-macOS-x86_64",
    ];
    let optional = [
        "Linux-Ubuntu-22.04-x86_64-cuda12",
        "Linux-Ubuntu-22.04-x86_64-cuda13",
        "Linux-Ubuntu-24.04-x86_64-rocm-7.14.0",
        "win-cpu-arm64",
        "win-cuda12-x64",
        "win-cuda13-x64",
        "win-rocm-7.14.0-x64",
    ];
    assert_eq!([labels(true), labels(false)], [required, optional]);
    for leg in config.legs.iter().filter(|leg| leg.promise.backend == Backend::Cuda) {
        assert_eq!(leg.promise.runtime, Runtime::Host);
        assert_eq!(leg.promise.gfx.contains(&"sm_70".parse().unwrap()), leg.id.ends_with("12"));
    }
}

#[test]
fn one_word_moves_every_rocm_leg_to_10_1() {
    let project = Project::shipped();
    project.edit("targets.toml", "toolchain = \"rocm\"", "toolchain = \"rocm10\"");
    project.run(&["plan", "--tag", "T"]).exits(0).says("rocm-10.1.0").never_says("7.14");
}

#[test]
fn no_profile_has_both_a_card_and_an_integrated_gpu() {
    let plan = Project::shipped().run(&["plan", "linux-x64-rocm", "--tag", "T", "--json"]).json();
    let describe = |profile: &serde_json::Value| {
        let name = profile["asset"].as_str().unwrap().replace("sd-T-linux-x64-rocm-", "");
        format!("{name} {}", profile["gfx"]).replace(['"', '[', ']'], "").replace(".tar.gz", "")
    };
    let expected = [
        "gfx101X gfx1010,gfx1011,gfx1012",
        "gfx103X-dgpu gfx1030,gfx1031,gfx1032,gfx1034",
        "gfx103X-igpu gfx1033,gfx1035,gfx1036",
        "gfx110X-dgpu gfx1100,gfx1101,gfx1102",
        "gfx110X-igpu gfx1103",
        "gfx115X gfx1150,gfx1151,gfx1152,gfx1153",
        "gfx120X gfx1200,gfx1201",
    ];
    let profiles = plan["legs"][0]["profiles"].as_array().unwrap();
    assert_eq!(Vec::from_iter(profiles.iter().map(describe)), expected);
}
