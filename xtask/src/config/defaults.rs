//! This repository's own `targets.toml` and presets, compiled in. All defaults come from them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::{Config, FILE_NAME, LockedTool};
use crate::host::files;
use crate::model::Floor;

macro_rules! default_file {
    ($path:literal) => {
        (
            $path,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("DEFAULTS"), "/", $path)),
        )
    };
}

pub const TARGETS: &str = default_file!("targets.toml").1;

/// Each file's path and text.
pub const PRESETS: [(&str, &str); 4] = [
    default_file!("cmake-presets/CMakePresets.json"),
    default_file!("cmake-presets/backends.json"),
    default_file!("cmake-presets/layouts.json"),
    default_file!("cmake-presets/platforms.json"),
];

#[derive(Deserialize)]
struct Tables {
    floors: BTreeMap<String, Floor>,
    tools: BTreeMap<String, LockedTool>,
}

/// The whole configuration. Its `root` does not exist.
pub fn config() -> Result<Config> {
    let folder = tempfile::tempdir()?;
    for (path, text) in PRESETS.into_iter().chain([(FILE_NAME, TARGETS)]) {
        files::write(&folder.path().join(path), text)?;
    }
    Config::load(&folder.path().join(FILE_NAME))
}

pub fn floors() -> BTreeMap<String, Floor> {
    tables().floors
}

pub fn tools() -> BTreeMap<String, LockedTool> {
    tables().tools
}

fn tables() -> Tables {
    toml::from_str(TARGETS).expect("the shipped targets.toml is valid")
}
