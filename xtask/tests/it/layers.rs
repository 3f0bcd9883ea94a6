//! Keeps the crate's folders in their order, as `docs/architecture.md` gives it.

use xtask::host::files;

use crate::harness::repository;

/// A folder may use only those before it.
const LAYERS: [&str; 11] = [
    "host", "model", "binary", "backend", "studio", "config", "formats", "github", "audit",
    "build", "release",
];

#[test]
fn imports_point_one_way() {
    for (index, layer) in LAYERS.iter().enumerate() {
        let folder = repository().join("xtask/src").join(layer);
        for file in files::files_below(&folder).unwrap() {
            let text = files::read_text(&folder.join(&file)).unwrap();
            for later in LAYERS[index + 1..].iter().chain(&["cli"]) {
                assert!(
                    !text.contains(&format!("crate::{later}")),
                    "{layer}/{} uses {later}",
                    file.display()
                );
            }
        }
    }
}
