//! The settings of the GitHub client.

use super::Scene;
use crate::harness::{DEAD_END, Run};

#[test]
fn a_malformed_setting_is_named() {
    let scene = Scene::new();
    let settings = [
        ("GITHUB_API_URL", "127.0.0.1"),
        ("SD_XTASK_RETRY_SECONDS", "soon"),
        ("SD_XTASK_STALL_SECONDS", "0"),
    ];
    for (name, value) in settings {
        Run::of(scene.command().env(name, value)).exits(2).says(name);
    }
}

#[test]
fn a_server_that_cannot_be_reached_is_named() {
    Run::of(Scene::new().command().env("GITHUB_API_URL", DEAD_END)).exits(1).says(DEAD_END);
}
