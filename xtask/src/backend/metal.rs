//! Apple's GPUs. Xcode has all that the build needs, and macOS all that the bundle needs.

use super::{Description, Devices, Evidence, Fault, Ggml, Libraries, Shipped, ShippedFile};
use crate::model::tree::folder_of;
use crate::model::{Backend, Os};

pub const DESCRIPTION: Description = Description {
    backend: Backend::Metal,
    systems: &[Os::Macos],
    name_words: &["metal"],
    ggml: Ggml {
        switch: Some("GGML_METAL"),
        target: "ggml-metal",
        define: Some("GGML_USE_METAL"),
        source_file: None,
    },
    evidence: Evidence { name: "Metal calls or shaders", is_in, check: check_shaders },
    libraries: Libraries::NONE,
    devices: Devices {
        kind: "Apple",
        names: &["MTL", "Metal"],
        hidden_by: Some(("GGML_METAL_DEVICES", "0")),
        ..Devices::NONE
    },
    sdk: None,
    targets: None,
};

fn is_in(ShippedFile { binary, .. }: &ShippedFile<'_>) -> bool {
    binary.sections.metal.is_some()
        || binary.needs.iter().any(|need| need.name.contains("/Metal.framework/"))
}

fn check_shaders(bundle: &Shipped<'_>, file: &ShippedFile<'_>) -> Option<Fault> {
    let beside =
        |name| bundle.products.iter().any(|it| bundle.find_file(folder_of(it), name).is_some());
    let is_there = file.binary.sections.metal.is_some()
        || beside("default.metallib")
        || beside("ggml-metal.metal");
    let message = "has no Metal library, embedded or as default.metallib beside the program; \
                   build with GGML_METAL_EMBED_LIBRARY=ON";
    (!is_there).then(|| Fault::error(file.path, message))
}
