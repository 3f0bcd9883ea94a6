//! The tables of `targets.toml` that need no resolving, and so are used as they are read.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Repository, Tag};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseSettings {
    /// The entry of `[sources]` to use when `--source` is not given.
    pub source: String,
    /// Where releases are published, unless `--repo` says otherwise.
    pub repo: Option<Repository>,
    /// The name of the provenance file in each bundle.
    pub provenance_file: String,
    /// The first line of the provenance file.
    pub fingerprint: Option<String>,
    /// How many jobs the GitHub account may run at once.
    pub concurrent_jobs: u32,
}

impl Default for ReleaseSettings {
    fn default() -> Self {
        Self {
            source: "upstream".to_owned(),
            repo: None,
            provenance_file: "BUILD.txt".to_owned(),
            fingerprint: None,
            concurrent_jobs: 20,
        }
    }
}

/// A named source. Exactly one of `git` and `package` is set.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    /// `owner/name` on GitHub, or any URL or path that git can fetch.
    pub git: Option<String>,
    /// A branch, tag or commit. The default is the repository's default branch.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Where upstream's release tags are fetched from, for a fork that does not carry them.
    pub upstream: Option<String>,
    /// `source` refuses a base release younger than this.
    #[serde(default = "six_hours")]
    pub min_age_hours: u32,
    /// Pull-request commits to merge, in order.
    #[serde(default)]
    pub pins: Vec<Pin>,
    /// A `pr-set.json` in the source that pins more of the source repository's own pull requests.
    pub pins_file: Option<PathBuf>,
    /// Folders of patches that the source itself carries. They are applied after the pins.
    #[serde(default)]
    pub patch_series: Vec<PatchSeries>,
    /// Patch files to apply last, in order.
    #[serde(default)]
    pub patches: Vec<Patch>,
    /// Build with the backends linked in, although the preset asks for plugins.
    #[serde(default)]
    pub linked: bool,
    /// A Python source package that vendors the tree, as `name==version`.
    pub package: Option<String>,
    /// The package's SHA-256.
    pub sha256: Option<String>,
    /// The tree's folder inside the package.
    pub folder: Option<PathBuf>,
    /// The tag of a package, which has no history to derive one from.
    pub tag: Option<Tag>,
}

fn six_hours() -> u32 {
    6
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Where the pull request is. The default is `upstream`, or else `git`.
    pub repo: Option<Repository>,
    pub pr: u64,
    /// The full hash of the reviewed commit.
    pub commit: String,
    /// Whether a closed pull request stops the run.
    #[serde(default = "yes")]
    pub required: bool,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// Relative to `targets.toml`.
    pub file: PathBuf,
    /// The folder of the source that the patch's paths start from, such as `ggml`.
    #[serde(default, rename = "in")]
    pub folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchSeries {
    /// The folder of the source whose `*.patch` files are applied, in name order.
    pub folder: PathBuf,
    /// The folder of the source that the patches' paths start from, such as `ggml`.
    #[serde(default, rename = "in")]
    pub target: PathBuf,
}

/// What to do with one of the source's submodules.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Submodule {
    /// Fetch all of it.
    Fetch,
    /// Leave it empty, because no leg compiles it.
    Skip,
    /// Fetch only these files and folders of it.
    Keep(Vec<PathBuf>),
}

/// A build tool to install.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedTool {
    pub version: String,
    /// One hash per platform's download.
    pub sha256: Vec<String>,
}
