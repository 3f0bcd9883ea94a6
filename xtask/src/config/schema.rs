//! `targets.toml` as it is written. The comments become the editor's help text.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;
use toml::de::DeTable;

use super::inheritance;
use super::settings::{LockedTool, ReleaseSettings, SourceSettings, Submodule};
use crate::model::{
    Arch, ArchiveFormat, Backend, CpuBaseline, Download, Fix, Floor, Os, Product, Project, Runtime,
    Signer, StringRule,
};

pub fn json_schema() -> schemars::Schema {
    let mut schema = schemars::schema_for!(TargetsFile).to_value();
    let types = &mut schema["$defs"];
    // Every key of a leg but its id may stand in `[[defaults]]` instead.
    let mut keys = types["LegEntry"]["properties"].as_object().cloned().unwrap_or_default();
    keys.shift_remove("id");
    keys.insert("select".to_owned(), types["DefaultsEntry"]["properties"]["select"].take());
    types["DefaultsEntry"]["properties"] = keys.into();
    types["DefaultsEntry"]["additionalProperties"] = false.into();
    types["LegEntry"]["required"] = ["id"].into();
    schema.try_into().expect("the schema is still an object")
}

impl TargetsFile {
    pub fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let mut document = DeTable::parse(text)?;
        inheritance::apply(document.get_mut());
        Self::deserialize(toml::de::Deserializer::from(document))
    }
}

/// The project, sources, toolchains and legs of a release.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "targets.toml")]
pub struct TargetsFile {
    #[schemars(with = "Option<Project>")]
    pub project: Option<Spanned<Project>>,
    #[schemars(with = "Option<ReleaseSettings>")]
    pub release: Option<Spanned<ReleaseSettings>>,
    /// Sources by name, for `--source`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, SourceSettings>")]
    pub sources: BTreeMap<String, Spanned<SourceSettings>>,
    /// The source's submodules by path. With this table, one that it does not list is an error.
    #[schemars(with = "Option<BTreeMap<PathBuf, Submodule>>")]
    pub submodules: Option<BTreeMap<PathBuf, Spanned<Submodule>>>,
    /// GPU SDKs by name.
    #[serde(default)]
    pub toolchains: BTreeMap<String, ToolchainEntry>,
    /// The `cmake` and `ninja` wheels to install where the machine has no usable copy.
    #[serde(default)]
    pub tools: BTreeMap<String, LockedTool>,
    /// Lists of GPU targets by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, TargetListSchema>")]
    pub gfx: BTreeMap<String, Spanned<TargetList>>,
    /// Oldest supported systems by name.
    #[serde(default)]
    pub floors: BTreeMap<String, Floor>,
    /// Texts that the gate looks for in a bundle, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, StringRule>", skip_serializing)]
    pub strings: BTreeMap<String, Spanned<StringRule>>,
    /// Headers that a source needs besides the SDK, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Download>", skip_serializing)]
    pub downloads: BTreeMap<String, Spanned<Download>>,
    /// Changes that a source must contain, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Fix>", skip_serializing)]
    pub fixes: BTreeMap<String, Spanned<Fix>>,
    /// Commands that sign Windows files, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Signer>", skip_serializing)]
    pub signers: BTreeMap<String, Spanned<Signer>>,
    /// Keys that several legs share. Lists add up. Otherwise a later entry wins, and the leg's own key last.
    #[serde(default)]
    pub defaults: Vec<DefaultsEntry>,
    pub leg: Vec<LegEntry>,
}

// Its other keys are checked as part of each leg that inherits them.
#[derive(Deserialize, JsonSchema)]
pub struct DefaultsEntry {
    /// A glob of the ids of the legs that inherit these keys, such as `*-{cuda,rocm}*`.
    #[schemars(with = "String")]
    pub select: Spanned<String>,
    #[schemars(skip)]
    pub id: Option<Spanned<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolchainEntry {
    #[schemars(with = "Backend")]
    pub backend: Spanned<Backend>,
    #[schemars(with = "String")]
    pub version: Spanned<String>,
    /// A mirror, in place of the vendor's download address.
    pub index: Option<String>,
    /// Per OS, the hash of the Vulkan SDK, of CUDA's manifest or of ROCm's core wheel.
    #[serde(default)]
    pub sha256: BTreeMap<Os, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LegEntry {
    #[schemars(with = "String")]
    pub id: Spanned<String>,
    /// The end of the asset's name. `{version}` and `{major}` come from the toolchain.
    #[schemars(with = "String")]
    pub label: Spanned<String>,
    /// Replaces the project's template for this asset's name.
    pub asset: Option<String>,
    /// Replaces the project's archive format.
    pub archive: Option<ArchiveFormat>,
    pub os: Os,
    pub arch: Arch,
    #[schemars(with = "Backend")]
    pub backend: Spanned<Backend>,
    /// A name in `[toolchains]`.
    #[schemars(with = "Option<String>")]
    pub toolchain: Option<Spanned<String>>,
    /// GPU targets and names in `[gfx]`. Empty unless the backend is CUDA or ROCm.
    #[schemars(with = "Option<TargetListSchema>")]
    pub gfx: Option<Spanned<TargetList>>,
    /// Further, smaller assets from the same build. Each lists targets, globs such as `gfx110?`, or
    /// names in `[gfx]`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, TargetListSchema>")]
    pub profiles: BTreeMap<String, Spanned<TargetList>>,
    /// A name in `[floors]`.
    #[schemars(with = "String")]
    pub floor: Spanned<String>,
    /// Whether a release must wait for this leg.
    #[serde(default)]
    pub required: bool,
    /// Whether the leg is published. Default: true for programs, false for libraries.
    pub release: Option<bool>,
    #[serde(default)]
    pub product: Product,
    #[serde(default)]
    pub runtime: Runtime,
    #[serde(default)]
    pub cpu_baseline: CpuBaseline,
    /// The CMake preset. The default is `<os>-<arch>-<backend>`.
    #[schemars(with = "Option<String>")]
    pub preset: Option<Spanned<String>>,
    /// Build with the backends linked in, although the preset asks for plugins.
    #[serde(default)]
    pub linked: bool,
    /// CMake cache variables, laid over the preset.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Define>")]
    pub defines: BTreeMap<String, Spanned<Define>>,
    /// Names in `[strings]`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub strings: Vec<Spanned<String>>,
    /// Names in `[fixes]`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub fixes: Vec<Spanned<String>>,
    /// Names in `[downloads]`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub downloads: Vec<Spanned<String>>,
    /// Globs, relative to the SDK, of further files to bundle. Each must match something.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub extras: Vec<Spanned<String>>,
    /// Stored files may still have this key, which no longer does anything.
    #[serde(default, rename = "unused_hipblaslt")]
    #[schemars(skip)]
    _unused_hipblaslt: bool,
    /// ggml types, such as `q4_K`, that `probe` requires the GPU to multiply.
    #[serde(default)]
    pub weight_types: Vec<String>,
    /// The gate fails a larger zip.
    pub size_budget_mib: Option<u64>,
    /// A name in `[signers]`. A build that it has not signed is local-only.
    #[schemars(with = "Option<String>")]
    pub signer: Option<Spanned<String>>,
    /// The label of the GitHub runner.
    pub runner: String,
    /// An image to build in, where the runner is newer than the floor.
    pub container: Option<String>,
    pub timeout_minutes: Option<u32>,
    /// How many jobs share the compiling, until an earlier run has measured it. 1 never shards.
    #[schemars(with = "Option<u32>")]
    pub shards: Option<Spanned<u32>>,
    /// Whether pull requests build this leg.
    #[serde(default)]
    pub pull_request: bool,
    /// The label of a runner that has the GPU, on which `probe` then runs.
    pub probe_runner: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, a number, true or false")]
pub enum Define {
    Switch(bool),
    Number(i64),
    Text(String),
}

impl Define {
    pub fn to_cmake(&self) -> String {
        match self {
            Self::Switch(true) => "ON".to_owned(),
            Self::Switch(false) => "OFF".to_owned(),
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// A list, or one string as pasted from CMake.
pub enum TargetList {
    Pasted(String),
    Listed(Vec<Spanned<toml::Value>>),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes `TargetList` to editors")]
enum TargetListSchema {
    Pasted(String),
    Listed(Vec<Define>),
}

// Derived untagged enums buffer their input, which loses the spans.
impl<'de> Deserialize<'de> for TargetList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TargetListVisitor)
    }
}

struct TargetListVisitor;

impl<'de> Visitor<'de> for TargetListVisitor {
    type Value = TargetList;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of GPU targets, such as [\"gfx1100\"] or [\"sm_89\"]")
    }

    fn visit_str<E>(self, text: &str) -> Result<TargetList, E> {
        Ok(TargetList::Pasted(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<TargetList, A::Error> {
        let names = std::iter::from_fn(|| items.next_element().transpose());
        Ok(TargetList::Listed(names.collect::<Result<_, _>>()?))
    }
}
