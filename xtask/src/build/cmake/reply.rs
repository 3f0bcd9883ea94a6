//! What CMake really configured, read through its file API.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::host::files;
use crate::model::Cache;

const API: &str = ".cmake/api/v1";

pub struct Reply {
    pub build_type: String,
    pub cache: Cache,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub name: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    artifacts: Vec<OutputFile>,
    #[serde(default)]
    compile_groups: Vec<CompileGroup>,
}

impl Target {
    pub fn is_plugin(&self) -> bool {
        self.kind == "MODULE_LIBRARY"
    }

    /// The program or library itself, relative to the build folder.
    pub fn file(&self) -> Option<&Path> {
        self.artifacts.first().map(|artifact| artifact.path.as_path())
    }

    pub(super) fn defines(&self, name: &str) -> bool {
        self.compile_groups
            .iter()
            .flat_map(|group| &group.defines)
            .any(|entry| entry.define == name)
    }
}

#[derive(Clone, Debug, Deserialize)]
struct OutputFile {
    path: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
struct CompileGroup {
    #[serde(default)]
    defines: Vec<CompileDefinition>,
}

#[derive(Clone, Debug, Deserialize)]
struct CompileDefinition {
    define: String,
}

#[derive(Deserialize)]
struct Index {
    reply: BTreeMap<String, Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    #[serde(default)]
    json_file: PathBuf,
}

#[derive(Deserialize)]
struct Codemodel {
    configurations: [Configuration; 1],
}

#[derive(Deserialize)]
struct Configuration {
    name: String,
    targets: Vec<Reference>,
}

#[derive(Deserialize)]
struct CacheReply {
    entries: Vec<CacheEntry>,
}

#[derive(Deserialize)]
struct CacheEntry {
    name: String,
    value: String,
}

/// Asks the next configure run for a reply.
pub fn request(build: &Path) -> Result<()> {
    let query = build.join(API).join("query");
    ["codemodel-v2", "cache-v2"].iter().try_for_each(|kind| files::write(&query.join(kind), ""))
}

impl Reply {
    pub fn read(build: &Path) -> Result<Self> {
        let folder = build.join(API).join("reply");
        let index =
            files::list(&folder)?.into_iter().rfind(|path| files::name(path).starts_with("index-"));
        let index: Index = files::read_json(&index.context("CMake wrote no file API reply")?)?;
        let path_of = |kind: &str| {
            let reference =
                index.reply.get(kind).with_context(|| format!("CMake's reply has no {kind}"));
            reference.map(|reference| folder.join(&reference.json_file))
        };
        let Codemodel { configurations: [configuration] } =
            files::read_json(&path_of("codemodel-v2")?)?;
        let CacheReply { entries } = files::read_json(&path_of("cache-v2")?)?;
        let targets = configuration
            .targets
            .iter()
            .map(|target| files::read_json(&folder.join(&target.json_file)));
        Ok(Self {
            targets: targets.collect::<Result<_>>()?,
            build_type: configuration.name,
            cache: entries.into_iter().map(|entry| (entry.name, entry.value)).collect(),
        })
    }

    pub fn target(&self, name: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.name == name)
    }
}
