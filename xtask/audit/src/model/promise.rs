//! What a bundle promises its user, and therefore what the gate checks.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arch, Backend, Gfx, Os, Project, StringRule, Version};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Promise {
    pub os: Os,
    pub arch: Arch,
    pub backend: Backend,
    pub product: Product,
    pub gfx: Vec<Gfx>,
    pub floor: Floor,
    #[serde(default)]
    pub runtime: Runtime,
    #[serde(default)]
    pub cpu_baseline: CpuBaseline,
    pub size_budget_mib: Option<u64>,
    pub strings: Vec<StringRule>,
    /// ggml type names, such as `q4_K`, that `probe` requires the GPU to multiply.
    pub weight_types: Vec<String>,
    /// Every Windows file has an Authenticode signature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signed: bool,
    /// Set if the bundle is a profile of its leg, and `gfx` only a part of what was compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    #[serde(default = "Project::unstated")]
    pub project: Project,
    /// The keys and values that a newer version wrote, and that this one had to leave out.
    #[serde(skip)]
    pub not_understood: Vec<String>,
}

impl Promise {
    /// The project's programs or its library, as CMake targets.
    pub fn products(&self) -> &[String] {
        self.project.targets(self.product)
    }

    /// The targets that the whole leg serves and this profile does not.
    pub fn dropped_targets(&self) -> impl Iterator<Item = &Gfx> {
        let compiled_for = self.profile.iter().flat_map(|profile| &profile.compiled_for);
        compiled_for.filter(|gfx| !self.gfx.contains(gfx))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Profile {
    pub name: String,
    /// The targets of the whole leg, for all of which the code was compiled.
    pub compiled_for: Vec<Gfx>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Product {
    /// The project's programs, such as `sd-cli` and `sd-server`.
    #[default]
    Programs,
    /// The shared library and its header, for bindings.
    Library,
}

/// Where the GPU runtime comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    #[default]
    Bundled,
    Host,
}

/// The oldest x86-64 processor that a linked build runs on. Plugin builds run on all.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub enum CpuBaseline {
    #[serde(rename = "x86-64")]
    V1,
    /// SSE4.2.
    #[serde(rename = "x86-64-v2")]
    V2,
    /// AVX2, FMA, F16C and BMI2.
    #[default]
    #[serde(rename = "x86-64-v3")]
    V3,
}

/// The oldest system that the bundle runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Floor {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glibc: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glibcxx: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cxxabi: Option<Version>,
    /// The `GCC_` symbol versions of libgcc_s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gcc: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub macos: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<Version>,
}

impl Floor {
    /// Each stated limit, under the name that users know.
    pub fn limits(&self) -> Vec<(&'static str, &Version)> {
        let Self { glibc, glibcxx, cxxabi, gcc, macos, windows } = self;
        let all = [
            ("glibc", glibc),
            ("GLIBCXX", glibcxx),
            ("CXXABI", cxxabi),
            ("GCC", gcc),
            ("macOS", macos),
            ("Windows", windows),
        ];
        all.into_iter().filter_map(|(name, limit)| Some((name, limit.as_ref()?))).collect()
    }
}

impl fmt::Display for Floor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = self.limits().into_iter().map(|(name, limit)| format!("{name} {limit}"));
        formatter.pad(&limits.collect::<Vec<_>>().join(", "))
    }
}
