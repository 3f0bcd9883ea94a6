//! The release manifest: the mirror's schema 1, to which keys are only ever added.

use std::collections::BTreeMap;
use std::ops::Not;

use anyhow::Result;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Recipe, Stamp, UsedDownload};
use crate::model::{Feature, Product, Project, Promise, Tag, asset};
use crate::studio::CudaKeys;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Manifest {
    pub schema: u32,
    pub tag: Tag,
    pub upstream_tag: Option<String>,
    #[serde(default, deserialize_with = "patches_in_any_shape")]
    pub patches: Vec<String>,
    /// The optional pins, submodules and patches that the source was prepared without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    #[serde(default)]
    pub source_repo: String,
    #[serde(default)]
    pub source_commit: String,
    pub publish_repo: Option<String>,
    /// The source's date, so that assembling again gives the same bytes.
    #[serde(default)]
    pub generated_at: String,
    pub assets: Vec<Asset>,
    /// Optional legs and profiles that this release lacks.
    #[serde(default)]
    pub absent: Vec<AbsentLeg>,
    /// Lost assets, GPU targets and features, and raised floors, against the previous release.
    #[serde(default)]
    pub regressions: Vec<String>,
    /// The tag of that previous release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared_with: Option<Tag>,
    /// The project releases its own tags, and this is none of its release tags.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub prerelease: bool,
    /// It may lack legs and signatures, so `publish` refuses it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rehearsal: bool,
}

impl Manifest {
    pub const SCHEMA: u32 = 1;

    /// Names the source, and no asset yet.
    pub(crate) fn empty(stamp: Stamp) -> Self {
        Self {
            schema: Self::SCHEMA,
            tag: stamp.tag,
            upstream_tag: stamp.upstream_tag.map(String::from),
            patches: stamp.patches,
            left_out: stamp.left_out,
            source_repo: stamp.source_repo,
            source_commit: stamp.source_commit,
            publish_repo: None,
            generated_at: stamp.source_date.to_string(),
            assets: Vec::new(),
            absent: Vec::new(),
            regressions: Vec::new(),
            compared_with: None,
            prerelease: false,
            rehearsal: false,
        }
    }

    /// The project that its assets were built from.
    pub(crate) fn project(&self) -> &Project {
        let promise = self.assets.iter().find_map(|asset| asset.promise.as_ref());
        promise.map_or(Project::stable_diffusion(), |promise| &promise.project)
    }
}

/// The mirror's own manifests have only the keys up to `sha256`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Asset {
    pub name: String,
    #[serde(default)]
    pub label: String,
    pub size: u64,
    pub sha256: String,
    pub leg: Option<String>,
    #[serde(default, deserialize_with = "super::newer::optional_promise")]
    pub promise: Option<Promise>,
    pub toolchain: Option<String>,
    /// Driver and GPU runtime libraries that the user's machine must have.
    #[serde(default)]
    pub host_supplies: Vec<String>,
    /// What the gate proved from the bundle's bytes, and the GPU targets on which each works.
    #[serde(default, deserialize_with = "super::newer::list")]
    pub features: Vec<Feature>,
    /// Work that is known to run on the CPU although the bundle is for a GPU.
    #[serde(default)]
    pub cpu_fallbacks: Vec<String>,
    /// Every warning of the gate.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub not_checked: Vec<String>,
    /// The oldest processor that the bundle runs on. For one leg, later processors sort later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_baseline: Option<String>,
    /// What the bundle goes without, although its leg would have taken it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What the toolchain was installed from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<UsedDownload>,
    /// The versions of CMake and Ninja.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub build_tools: BTreeMap<String, String>,
    /// The device on which `probe` passed these very bytes.
    pub ran_on: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
    /// The size of each program and library. A folder counts as one entry, which ends in `/`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, u64>,
    /// The name of a profile. Studio also has one for a whole CUDA bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle_profile: Option<String>,
    #[serde(flatten)]
    pub cuda: Option<CudaKeys>,
}

impl Asset {
    /// What takes this asset's place in another release. A label can hold a version, so the leg counts too.
    pub(crate) fn counterpart_in<'a>(&self, manifest: &'a Manifest) -> Option<&'a Self> {
        let same_leg = |other: &&Self| {
            self.leg.is_some() && other.leg == self.leg && other.profile() == self.profile()
        };
        let same_label =
            |other: &&Self| other.label == self.label && other.is_library() == self.is_library();
        manifest.assets.iter().find(same_leg).or_else(|| manifest.assets.iter().find(same_label))
    }

    /// `None` for a whole bundle.
    pub(crate) fn profile(&self) -> Option<&str> {
        Some(&self.promise.as_ref()?.profile.as_ref()?.name)
    }

    pub(crate) fn is_library(&self) -> bool {
        self.promise.as_ref().is_some_and(|promise| promise.product == Product::Library)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct AbsentLeg {
    pub leg: String,
    pub label: String,
    /// Set if only this profile of the leg is absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub reason: String,
    /// Whether the asset was built and then failed a check, as opposed to not being built at all.
    #[serde(default)]
    pub rejected: bool,
    /// The SHA-256 of each build that failed `probe`. Those bytes are never released.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_probes: Vec<String>,
    /// The features that its last released bundle had, which the next bundle must not lose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
}

impl AbsentLeg {
    pub(crate) fn title(&self) -> String {
        asset::title(&self.leg, self.profile.as_deref())
    }

    pub(crate) fn for_users(&self) -> &'static str {
        if self.rejected {
            "it was built, but failed the checks before release"
        } else {
            "it was not built"
        }
    }
}

/// Schema 1 names this key but not its type, and other writers' manifests must stay readable.
fn patches_in_any_shape<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(input)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        single => vec![single],
    };
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    Ok(items.iter().map(text).filter(|patch| !patch.is_empty()).collect())
}
