//! The vocabulary that every step shares: a leg, and what its bundle promises. Plain data.

pub mod asset;
mod invocation;
mod signer;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use ggml_audit::model::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::asset::AssetSpec;
pub use self::invocation::{Cache, Invocation, is_on};
pub use self::signer::Signer;

/// One validated build: a platform, a backend and its GPU targets.
#[derive(Clone, Debug)]
pub struct Leg {
    pub id: String,
    pub label: String,
    /// Nothing is published if this leg fails.
    pub required: bool,
    /// Part of the default release.
    pub release: bool,
    pub promise: Promise,
    /// `None` if the machine's compiler is all that is needed, or the user supplies the SDK.
    pub toolchain: Option<Toolchain>,
    pub preset: String,
    /// The backends are linked in, although the preset asks for plugins.
    pub linked: bool,
    pub defines: Cache,
    /// The C++ compiler that the preset or the defines name, if they name one.
    pub compiler: Option<String>,
    pub downloads: Vec<Download>,
    /// Must be in the source before anything is compiled.
    pub fixes: Vec<Fix>,
    /// Globs, relative to the SDK, of files that are opened at run time and so in no closure.
    pub extras: Vec<String>,
    pub(crate) signer: Option<Signer>,
    /// The GPU targets of each profile, by its name.
    pub(crate) profile_targets: BTreeMap<String, Vec<Gfx>>,
    pub ci: Ci,
}

impl Leg {
    pub fn sdk_version(&self) -> Option<&str> {
        Some(&self.toolchain.as_ref()?.version)
    }
}

/// Where and how the leg is built in GitHub Actions.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Ci {
    pub runner: String,
    pub container: Option<String>,
    pub timeout_minutes: u32,
    /// The most jobs that share the compiling, until timings decide that. 1 never shards.
    pub shards: u32,
    pub pull_request: bool,
    /// A runner with the GPU, on which `probe` runs.
    pub probe_runner: Option<String>,
}

impl Ci {
    pub(crate) const MOST_SHARDS: u32 = 64;
}

/// The SDK that the tool installs for a leg.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    pub version: String,
    /// The vendor's download address, or a mirror of it. It has no trailing slash.
    pub index: String,
    /// Of the Vulkan SDK, of CUDA's manifest or of ROCm's core wheel.
    pub sha256: Option<String>,
}

/// A change that the source must contain. Give `commit`, or `file` with `text`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// What goes wrong without it.
    pub reason: String,
    /// An ancestor of the source's head.
    pub commit: Option<String>,
    /// A file of the source, which must contain `text`.
    pub file: Option<PathBuf>,
    pub text: Option<String>,
    /// Only a source that has this needs the fix, so that one from before the bug is accepted.
    pub when: Option<SourceText>,
    /// Only builds that include one of these targets need it. Empty means every build.
    #[serde(default)]
    pub gfx: Vec<Gfx>,
}

/// An archive of headers that one of the source's options needs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    /// Of a `.tar.gz`, `.tar.xz`, `.zip` or `.deb` file.
    pub url: String,
    pub sha256: String,
    /// The version to record in the bundle and the SBOM.
    pub version: String,
    /// The CMake option to turn on. A source that lacks it is built without this download.
    pub option: String,
    /// The CMake variable that is given the files' folder. Downloads that share it share the folder.
    pub define: String,
    /// The folder to take, below the archive's one top folder if it has one. Default: all of it.
    #[serde(default)]
    pub folder: PathBuf,
    /// Endings of file names to replace, as in `{ "_v9.h" = ".h" }`. Both names are then there.
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    /// Its name in `[downloads]`.
    #[serde(skip)]
    pub name: String,
}

impl Download {
    /// False if the leg turns its option off.
    pub(crate) fn is_wanted_by(&self, leg: &Leg) -> bool {
        leg.defines.get(&self.option).is_none_or(|value| is_on(value))
    }
}
