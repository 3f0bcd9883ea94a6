//! What CMake really configured, read through its file API.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::host::files;
use crate::model::Cache;

const API: &str = ".cmake/api/v1";

pub struct Reply {
    pub build_type: String,
    pub cache: Cache,
    pub targets: Vec<Target>,
}

pub struct Target {
    pub name: String,
    pub is_plugin: bool,
    /// The program or library itself, relative to the build folder.
    pub file: Option<PathBuf>,
    /// The file through which programs link a DLL, relative to the build folder.
    pub import_library: Option<PathBuf>,
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
}

/// Asks the next configure run for a reply.
pub fn request(build: &Path) -> Result<()> {
    let query = build.join(API).join("query");
    ["codemodel-v2", "cache-v2"].iter().try_for_each(|kind| files::write(&query.join(kind), ""))
}

impl Reply {
    pub fn read(build: &Path) -> Result<Self> {
        let folder = build.join(API).join("reply");
        let index = files::matching(&folder, "index-*")?.pop();
        let index: Value =
            files::read_json(&folder.join(index.context("CMake wrote no file API reply")?))?;
        let follow = |reference: &Value| {
            files::read_json::<Value>(&folder.join(text(&reference["jsonFile"])))
        };
        let configuration = &follow(&index["reply"]["codemodel-v2"])?["configurations"][0];
        let mut targets = Vec::new();
        for reference in items(&configuration["targets"]) {
            let target = follow(reference)?;
            let compiled_with =
                |key| items(&target["compileGroups"]).flat_map(move |group| items(&group[key]));
            let mut artifacts = items(&target["artifacts"]).map(|entry| text(&entry["path"]));
            targets.push(Target {
                name: text(&target["name"]),
                is_plugin: target["type"] == "MODULE_LIBRARY",
                file: artifacts.next().map(PathBuf::from),
                import_library: artifacts.find(|path| !path.ends_with(".pdb")).map(PathBuf::from),
                defines: compiled_with("defines").map(|entry| text(&entry["define"])).collect(),
                include_folders: compiled_with("includes")
                    .map(|entry| text(&entry["path"]).into())
                    .collect(),
            });
        }
        let entries = &follow(&index["reply"]["cache-v2"])?["entries"];
        let cache = items(entries).map(|entry| (text(&entry["name"]), text(&entry["value"])));
        Ok(Self { build_type: text(&configuration["name"]), cache: cache.collect(), targets })
    }

    pub fn target(&self, name: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.name == name)
    }
}

/// CMake leaves out a list that would be empty.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
