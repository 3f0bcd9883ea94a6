//! The build machine's processor baked into the bundle.

use super::{Bundle, Remark, Rule};
use crate::gate::bundle::plugin_name;
use crate::leg::{Arch, Os};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    missing_variant(bundle).into_iter().collect()
}

/// The variant that every processor can fall back to.
fn baseline_variant(bundle: &Bundle<'_>) -> &'static str {
    match (bundle.promise.os, bundle.promise.arch) {
        (_, Arch::X64) => "ggml-cpu-x64",
        (Os::Macos, Arch::Arm64) => "ggml-cpu-apple_m1",
        (_, Arch::Arm64) => "ggml-cpu-armv8.0_1",
    }
}

fn cpu_plugins<'a>(bundle: &Bundle<'a>) -> Vec<&'a str> {
    let names = bundle.loads.iter().filter_map(|load| plugin_name(load.plugin?));
    names.filter(|name| name.starts_with("ggml-cpu")).collect()
}

fn missing_variant(bundle: &Bundle<'_>) -> Option<Remark> {
    let (plugins, baseline) = (cpu_plugins(bundle), baseline_variant(bundle));
    let loaded = bundle.loaded();
    let exported = |symbol| loaded.values().any(|binary| binary.exports(symbol));
    let has_no_cpu_code = exported("ggml_backend_load_all") && !exported("ggml_backend_cpu_reg");
    let is_served = match plugins[..] {
        [] => !has_no_cpu_code,
        _ => plugins.contains(&baseline) || plugins.contains(&"ggml-cpu"),
    };
    let file = match bundle.promise.os {
        Os::Windows => format!("{baseline}.dll"),
        Os::Linux | Os::Macos => format!("lib{baseline}.so"),
    };
    let message = format!(
        "is missing, so a processor that suits no other variant gets no CPU backend at all; \
         build the {baseline} target and ship it beside the program"
    );
    (!is_served).then(|| Rule::CpuBaseline.error(&file, message))
}
