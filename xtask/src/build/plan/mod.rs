//! What a leg's build would run, as plain values. Nothing here touches the machine.

mod machine;
pub mod script;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

pub use self::machine::{Compilers, MachineFacts};
use crate::backend::{GpuCompiler, SdkKind, SdkPaths};
use crate::config::Presets;
use crate::model::{Arch, Cache, CpuBaseline, Invocation, Leg, Os, Product, Project, Tag};

/// The preset for a linked build for Windows on Arm. Older sets of presets do not have it.
const WINDOWS_ARM_BASELINE: &str = "armv8.2";

/// What is known only once the source and the toolchain are at hand.
pub struct Conditions<'a> {
    pub tag: &'a Tag,
    pub commit: Option<&'a str>,
    pub source_has_plugins: bool,
    /// The SDK's root, with forward slashes.
    pub sdk: Option<String>,
    /// The folder of ROCm's clang, where it is not in TheRock's place.
    pub clang_folder: Option<String>,
    pub mingw: bool,
}

impl<'a> Conditions<'a> {
    /// A current source and the pinned SDK, on the leg's own system.
    pub fn usual(leg: &Leg, tag: &'a Tag) -> Self {
        let sdk = leg.has_sdk().then(|| script::SDK.to_owned());
        Self { tag, commit: None, source_has_plugins: true, sdk, clang_folder: None, mingw: false }
    }
}

/// Everything that CMake is given. `build-leg` runs this, and `plan` prints it.
pub fn complete(
    presets: &Presets,
    leg: &Leg,
    conditions: &Conditions<'_>,
    machine: &MachineFacts<'_>,
) -> Result<Invocation> {
    let mut invocation = Invocation::new(presets, leg, conditions)?;
    ensure!(
        conditions.source_has_plugins || !invocation.has_plugins(),
        "the leg defines GGML_BACKEND_DL, but this source is too old for plugins"
    );
    machine.add_to(&mut invocation, leg)?;
    Ok(invocation)
}

/// [`complete`] for a current source, with placeholders for what only the machine knows.
pub fn with_placeholders(presets: &Presets, leg: &Leg, tag: &Tag) -> Result<Invocation> {
    let conditions = Conditions { commit: Some(script::COMMIT), ..Conditions::usual(leg, tag) };
    complete(presets, leg, &conditions, &MachineFacts::placeholder(leg))
}

impl Invocation {
    /// The part that is the same on every machine.
    pub fn new(presets: &Presets, leg: &Leg, conditions: &Conditions<'_>) -> Result<Self> {
        let cache = static_flags(presets, leg, conditions)?;
        let mut invocation = Self { cache, environment: BTreeMap::new() };
        invocation.state_targets(leg);
        invocation.stamp_version(&leg.promise.project, conditions);
        if conditions.mingw {
            presets.lay_over(&mut invocation.cache, "mingw")?;
        }
        if let Some((kind, root)) = SdkKind::of(leg.promise.backend).zip(conditions.sdk.as_deref())
        {
            let compiler_folder = conditions.clang_folder.as_deref();
            let version = leg.toolchain.version();
            let paths = SdkPaths { root, compiler_folder, mingw: conditions.mingw, version };
            (kind.configure)(&mut invocation, &leg.promise, &paths);
        }
        invocation.cache.extend(leg.defines.clone());
        Ok(invocation)
    }

    fn state_targets(&mut self, leg: &Leg) {
        let promise = &leg.promise;
        if let Some(targets) = GpuCompiler::of(promise.backend) {
            self.define(targets.variable, (targets.list)(&promise.gfx));
        }
        if let (Os::Macos, Some(floor)) = (promise.os, &promise.floor.macos) {
            self.define("CMAKE_OSX_DEPLOYMENT_TARGET", floor.to_string());
            let arch = if promise.arch == Arch::X64 { "x86_64" } else { "arm64" };
            self.define("CMAKE_OSX_ARCHITECTURES", arch);
        }
    }

    fn stamp_version(
        &mut self,
        project: &Project,
        &Conditions { tag, commit, .. }: &Conditions<'_>,
    ) {
        for (name, template) in &project.defines {
            match commit {
                Some(commit) => self.define(name, project.fill_with_commit(template, tag, commit)),
                None if template.contains("{commit}") => {}
                None => self.define(name, project.fill(template, tag)),
            }
        }
    }
}

pub(super) fn static_flags(
    presets: &Presets,
    leg: &Leg,
    conditions: &Conditions<'_>,
) -> Result<Cache> {
    let mut cache = Cache::new();
    presets.lay_over(&mut cache, &leg.preset)?;
    let mut wished = Invocation { cache: cache.clone(), ..Invocation::default() };
    wished.cache.extend(leg.defines.clone());
    // ggml looks for plugins beside the running program, which for a library is someone else's.
    let is_library = leg.promise.product == Product::Library;
    if is_library || !(wished.has_plugins() && conditions.source_has_plugins) {
        presets.lay_over(&mut cache, "linked")?;
        match (leg.promise.os, leg.promise.arch) {
            (_, Arch::X64) => {
                presets.lay_over(&mut cache, baseline_preset(leg.promise.cpu_baseline))?;
            }
            (Os::Windows, Arch::Arm64) if presets.has(WINDOWS_ARM_BASELINE) => {
                presets.lay_over(&mut cache, WINDOWS_ARM_BASELINE)?;
            }
            _ => {}
        }
    }
    if is_library {
        presets.lay_over(&mut cache, "library")?;
    }
    Ok(cache)
}

fn baseline_preset(baseline: CpuBaseline) -> &'static str {
    match baseline {
        CpuBaseline::V1 => "x86-64",
        CpuBaseline::V2 => "x86-64-v2",
        CpuBaseline::V3 => "x86-64-v3",
    }
}
