//! The part of the configuration that decides a tree, in a form that can be stored and compared.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};

use crate::config::{Config, Submodule};
use crate::host::{digest, files};

pub type Settings = BTreeMap<String, String>;

/// Names the entry of `[sources]` that a tree was made from, unless that is the release's source.
const SOURCE_KEY: &str = "source";

/// Today's settings of the release's source.
pub fn configured_settings(config: &Config) -> Result<Settings> {
    of(config, &config.release.source)
}

/// Today's settings of the source that `recorded` was made from, which `--source` may have chosen.
pub fn current_settings(config: &Config, recorded: &Settings) -> Result<Settings> {
    of(config, recorded.get(SOURCE_KEY).unwrap_or(&config.release.source))
}

pub(super) fn of(config: &Config, name: &str) -> Result<Settings> {
    let mut settings = Settings::new();
    let Some(source) = config.sources.get(name) else { return Ok(settings) };
    if name != config.release.source {
        settings.insert(SOURCE_KEY.to_owned(), name.to_owned());
    }
    for pin in &source.pins {
        settings.insert(format!("pin {}", pin.pr), pin.commit.clone());
    }
    if source.pins.len() > 1 {
        let commits: Vec<&str> = source.pins.iter().map(|pin| pin.commit.as_str()).collect();
        settings.insert("order of pins".to_owned(), commits.join(", "));
    }
    if let Some(file) = &source.pins_file {
        settings.insert("pins file".to_owned(), files::slashed(file));
    }
    for (number, series) in (1..).zip(&source.patch_series) {
        let folder = files::slashed(&series.folder);
        let target = files::slashed(&series.target);
        settings.insert(format!("series {number}"), format!("{folder} in ./{target}"));
    }
    for patch in &source.patches {
        let file = files::slashed(&patch.file);
        let content = fs::read(config.root.join(&patch.file))
            .with_context(|| format!("cannot read the patch {file}"))?;
        // Git on Windows may have changed the line endings.
        let lines = content.split_inclusive(|&byte| byte == b'\n').map(|line| {
            line.strip_suffix(b"\r\n").map_or(line.to_vec(), |text| [text, b"\n"].concat())
        });
        settings
            .insert(format!("patch {file}"), digest::sha256(&lines.collect::<Vec<_>>().concat()));
        if let Some(folder) = &patch.folder {
            settings.insert(format!("folder of patch {file}"), files::slashed(folder));
        }
    }
    if source.patches.len() > 1 {
        let names: Vec<String> =
            source.patches.iter().map(|patch| files::slashed(&patch.file)).collect();
        settings.insert("order of patches".to_owned(), names.join(", "));
    }
    if source.git.is_some() {
        for (path, rule) in config.submodules.iter().flatten() {
            let value = match rule {
                Submodule::Fetch => "fetched".to_owned(),
                Submodule::Skip => "skipped".to_owned(),
                Submodule::Keep(paths) => {
                    let paths: Vec<String> =
                        paths.iter().map(|path| files::slashed(path)).collect();
                    format!("only {}", paths.join(", "))
                }
            };
            settings.insert(format!("submodule {}", files::slashed(path)), value);
        }
    }
    Ok(settings)
}
