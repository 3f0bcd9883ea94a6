//! The shipped configuration releases everything that the mirror does.

use xtask::config::Config;
use xtask::model::{Backend, Runtime};

use crate::harness::repository;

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
