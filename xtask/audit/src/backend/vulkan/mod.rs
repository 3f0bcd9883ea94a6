//! Any GPU that has a Vulkan driver. The shaders are compiled once, and serve them all.

mod driver;

use super::{Description, Devices, Evidence, Ggml, Libraries, Shipped, ShippedFile};
use crate::model::tree::library_stem;
use crate::model::{Backend, Os, Severity};
use crate::report::{Remark, Rule};

const TARGET: &str = "ggml-vulkan";
/// SPIR-V's magic number, and the low byte of its version.
const SPIRV_START: &[u8] = &[0x03, 0x02, 0x23, 0x07, 0x00];

pub const DESCRIPTION: Description = Description {
    backend: Backend::Vulkan,
    systems: &[Os::Linux, Os::Windows],
    name_words: &["vulkan"],
    ggml: Ggml {
        switch: Some("GGML_VULKAN"),
        target: TARGET,
        define: Some("GGML_USE_VULKAN"),
        source_file: None,
    },
    evidence: Evidence { name: "Vulkan calls or shaders", is_in, check: check_shaders },
    libraries: Libraries {
        drivers: &[("vulkan", "vk"), ("vulkan-1", "vk")],
        driver_parts: &["libvulkan_"],
        ..Libraries::NONE
    },
    data_files: None,
    devices: Devices {
        kind: "any with Vulkan",
        driver: |_| Some("a Vulkan driver and loader"),
        names: &["Vulkan"],
        log_line: Some(["ggml_vulkan: {} = ", " |"]),
        // This is an empty list. An empty value would count as unset on Windows.
        hidden_by: Some(("GGML_VK_VISIBLE_DEVICES", ",")),
        ask: driver::ask,
        causes: include_str!("causes.toml"),
    },
    targets: None,
};

fn is_in(file: &ShippedFile<'_>) -> bool {
    file.links("vulkan") || (library_stem(file.path) == TARGET && file.contains(SPIRV_START))
}

fn check_shaders(bundle: &Shipped<'_>, file: &ShippedFile<'_>) -> Option<Remark> {
    if file.contains(SPIRV_START) {
        return None;
    }
    let message =
        "calls Vulkan, but no SPIR-V shader shows in it; check that glslc ran in the build";
    // Another pipeline may keep its shaders compressed.
    let severity = if bundle.is_ours { Severity::Error } else { Severity::Warning };
    Some(Rule::Backend.at(severity, file.path, message))
}
