//! The shipped ROCm legs and the APU memory bug.

use xtask::config::Config;
use xtask::host::Workspace;

use super::{run_source, write_tree};
use crate::harness::Project;

const BUG: &str = "if (total_bytes > 0 && free_bytes > total_bytes) {";

fn with_model_manager(code: &str) -> Project {
    let project = Project::shipped();
    write_tree(&project.path("sd"));
    project.write("sd/src/model_manager.cpp", code);
    project
}

fn refusing_legs(project: &Project) -> Vec<String> {
    let config = Config::load(&project.path("targets.toml")).unwrap();
    let workspace = Workspace { work: project.path("work"), cache: project.path("cache") };
    let source = xtask::source::obtain(&config, &workspace, project.path("sd").to_str(), None);
    let source = source.unwrap();
    let refusing = config.legs.iter().filter(|leg| source.require_fixes(leg).is_err());
    refusing.map(|leg| leg.id.clone()).collect()
}

#[test]
fn a_tree_with_the_bug_fails_the_rocm_legs_and_not_the_release() {
    let project = with_model_manager(BUG);
    let legs = ["linux-x64-rocm", "windows-x64-rocm"];
    assert_eq!(
        refusing_legs(&project),
        [legs.map(String::from), legs.map(|it| format!("{it}-library"))].concat()
    );
    run_source(&project, &["--source", "sd"]).exits(0).says("`linux-x64-rocm` needs").says("APU");
}

#[test]
fn a_fixed_tree_and_one_from_before_the_bug_are_accepted() {
    let fixed = BUG.replace(')', " && sd_backend_is(backend, \"Vulkan\"))");
    for code in ["return free_bytes;", &fixed, &fixed.replace("&& ", "&&\r\n    ")] {
        assert_eq!(refusing_legs(&with_model_manager(code)), [""; 0], "{code}");
    }
}
