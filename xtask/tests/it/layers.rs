//! Keeps each crate's folders in their order, as `docs/architecture.md` gives it.

use xtask::host::files;

use crate::harness::repository;

#[test]
fn the_tool_s_imports_point_one_way() {
    let layers = [
        "host",
        "model",
        "backend",
        "studio",
        "config",
        "formats",
        "github",
        "audit",
        "source",
        "toolchain",
        "plan",
        "build",
        "release",
        "starter",
        "cli",
    ];
    assert_one_way("xtask/src", &layers);
}

#[test]
fn the_auditor_s_imports_point_one_way() {
    let layers = [
        "host", "model", "formats", "report", "binary", "backend", "loader", "bundle", "studio",
        "gate", "probe",
    ];
    assert_one_way("xtask/audit/src", &layers);
}

/// A layer may use only those before it, and every file must belong to one.
fn assert_one_way(source: &str, layers: &[&str]) {
    let source = repository().join(source);
    for file in files::files_below(&source).unwrap() {
        let path = files::slashed(&file);
        let layer = path.split(['/', '.']).next().unwrap();
        if ["lib", "main"].contains(&layer) {
            continue;
        }
        let index = layers.iter().position(|known| *known == layer);
        let index = index.unwrap_or_else(|| panic!("{path} is in no layer"));
        let text = files::read_text(&source.join(&file)).unwrap();
        for later in &layers[index + 1..] {
            assert!(!text.contains(&format!("crate::{later}")), "{path} uses {later}");
        }
    }
}
