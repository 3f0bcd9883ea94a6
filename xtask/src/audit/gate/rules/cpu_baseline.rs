//! The build machine's processor baked into the bundle.

use std::collections::BTreeSet;

use super::{Bundle, Remark, Rule};
use crate::audit::gate::bundle::{Source, plugin_name};
use crate::binary::Binary;
use crate::binary::instructions::{self, Extension, Survey};
use crate::model::{Arch, CpuBaseline, Os, Product};

/// A file that asks the processor what it has may keep a fast path behind that test. A compiler
/// flag instead changes functions all over the file, and at least this many.
const MOST_GUARDED_FUNCTIONS: usize = 64;
/// MSVC and its library add guarded SSE4 and AVX2 paths unasked, to as many as one function in 70.
const MSVC_GUARDS_ONE_IN: usize = 20;

/// How code on Arm, which has no `cpuid`, asks about the processor.
const ARM_QUERIES: &[&str] = &["getauxval", "_sysctlbyname", "IsProcessorFeaturePresent"];

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::from_iter(missing_variant(bundle));
    if bundle.source == Source::Inferred && bundle.contents.name.contains("avx512") {
        remarks.push(Remark::NotChecked("instructions: the name asks for AVX-512".to_owned()));
        return remarks;
    }
    let baseline = Baseline::of(bundle);
    // ggml asks each other variant whether it suits the processor before using it.
    let is_optional = |path| {
        plugin_name(path)
            .is_some_and(|it| it.starts_with("ggml-cpu-") && it != baseline_variant(bundle))
    };
    for (path, binary) in bundle.loaded() {
        if !bundle.is_vendor(path) && !is_optional(path) {
            remarks.extend(instructions(bundle, &baseline, path, binary));
        }
    }
    remarks
}

struct Baseline {
    name: &'static str,
    extensions: &'static [Extension],
}

impl Baseline {
    fn of(bundle: &Bundle<'_>) -> Self {
        use Extension::{Avx, Avx2, Bmi, DotProduct, F16c, Fma, Sse3, Sse4};
        let has_variants = cpu_plugins(bundle).iter().any(|name| name.starts_with("ggml-cpu-"));
        let level = if has_variants { CpuBaseline::V1 } else { bundle.promise.cpu_baseline };
        let (name, extensions): (_, &[_]) = match (bundle.promise.arch, bundle.promise.os, level) {
            (Arch::Arm64, Os::Macos, _) => ("the Apple M1", &[DotProduct]),
            (Arch::Arm64, Os::Windows, _) => ("Armv8.2 with DotProd", &[DotProduct]),
            (Arch::Arm64, Os::Linux, _) => ("Armv8.0", &[]),
            (Arch::X64, _, CpuBaseline::V3) => {
                ("x86-64-v3", &[Sse3, Sse4, Avx, Avx2, Fma, F16c, Bmi])
            }
            // Apple's compilers assume SSE4, which every Intel Mac in support has.
            (Arch::X64, Os::Macos, _) | (Arch::X64, _, CpuBaseline::V2) => {
                ("x86-64-v2", &[Sse3, Sse4])
            }
            (Arch::X64, _, CpuBaseline::V1) => ("x86-64", &[]),
        };
        Self { name, extensions }
    }
}

fn instructions(
    bundle: &Bundle<'_>,
    baseline: &Baseline,
    path: &str,
    binary: &Binary,
) -> Option<Remark> {
    let mut survey = match instructions::survey(bundle.contents.image(path, binary)) {
        Ok(survey) if binary.symbols.is_some() => survey,
        Ok(_) => {
            return Some(Remark::NotChecked(format!(
                "the instructions of {path}: it has no section table"
            )));
        }
        Err(error) => {
            return Some(
                Rule::Loadable.error(path, format!("is damaged: {error:#}; build it again")),
            );
        }
    };
    survey.functions.retain(|extension, _| !baseline.extensions.contains(extension));
    let functions: BTreeSet<&u64> = survey.functions.values().flatten().collect();
    let (first, count) = (functions.first()?, functions.len());
    let extensions: Vec<String> = survey.functions.keys().map(ToString::to_string).collect();
    let (extensions, baseline) = (extensions.join(", "), baseline.name);
    let mut imports = binary.symbols.iter().flat_map(|symbols| &symbols.imports);
    let asks = match bundle.promise.arch {
        Arch::X64 => survey.has_cpuid,
        Arch::Arm64 => imports.any(|import| ARM_QUERIES.contains(&&*import.name)),
    };
    Some(if asks && are_few(binary.os, &survey, count) {
        Remark::NotChecked(format!(
            "whether {path} tests the processor before each use of {extensions} ({count} of its functions)"
        ))
    } else {
        let message = format!(
            "uses {extensions} in {count} of its functions, first the one at {first:#x}, and so \
             crashes on its baseline, {baseline}; build with GGML_NATIVE=OFF and no -march or /arch"
        );
        Rule::CpuBaseline.error(path, message)
    })
}

fn are_few(os: Os, survey: &Survey, count: usize) -> bool {
    let beyond_avx2 = survey.functions.range(Extension::AvxVnni..).flat_map(|(_, users)| users);
    count <= MOST_GUARDED_FUNCTIONS
        || (os == Os::Windows
            && count <= survey.function_count / MSVC_GUARDS_ONE_IN
            && BTreeSet::from_iter(beyond_avx2).len() <= MOST_GUARDED_FUNCTIONS)
}

/// The variant that every processor can fall back to.
fn baseline_variant(bundle: &Bundle<'_>) -> &'static str {
    match (bundle.promise.os, bundle.promise.arch) {
        (_, Arch::X64) => "ggml-cpu-x64",
        (Os::Macos, Arch::Arm64) => "ggml-cpu-apple_m1",
        (Os::Windows, Arch::Arm64) => "ggml-cpu-armv8.2_2",
        (Os::Linux, Arch::Arm64) => "ggml-cpu-armv8.0_1",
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
    if let (Product::Library, Some(library)) = (bundle.promise.product, bundle.products.first())
        && !bundle.is_discovered()
    {
        let message = "has no CPU backend linked in, so a binding finds no device; build with \
                       GGML_BACKEND_DL=OFF";
        return (!is_served).then(|| Rule::Backend.error(library, message));
    }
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
