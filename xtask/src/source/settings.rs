//! The part of the configuration that decides a tree, in a form that can be stored and compared.

use std::collections::BTreeMap;

use anyhow::Result;

use super::patch_file::PatchFile;
use crate::config::{Config, SourceSettings, Submodule};
use crate::host::files;

pub type Settings = BTreeMap<String, String>;

/// Names the entry of `[sources]` that a tree was made from, unless that is the release's source.
const SOURCE_KEY: &str = "source";
pub const LINKED_KEY: &str = "linked";

/// Today's settings of the source that `recorded` was made from, which `--source` may have chosen.
/// With nothing recorded, that is the release's source.
pub fn current_settings(config: &Config, recorded: &Settings) -> Result<Settings> {
    let name = recorded.get(SOURCE_KEY).unwrap_or(&config.release.source);
    Ok(Configured::read(config, name)?.settings())
}

/// An entry of `[sources]` with its patch files. The files are read once, so that the cache's key, the
/// tag, the settings and the tree all come from the same bytes.
pub struct Configured<'a> {
    pub config: &'a Config,
    pub name: &'a str,
    /// `None` if `[sources]` lacks the name, as when the release's source is a folder.
    pub entry: Option<&'a SourceSettings>,
    pub patches: Vec<PatchFile>,
}

impl<'a> Configured<'a> {
    pub fn read(config: &'a Config, name: &'a str) -> Result<Self> {
        let entry = config.sources.get(name);
        let patches = (entry.iter().flat_map(|entry| &entry.patches))
            .map(|patch| PatchFile::read(&config.root.join(&patch.file), &patch.folder))
            .collect::<Result<_>>()?;
        Ok(Self { config, name, entry, patches })
    }

    pub fn cache_key(&self) -> String {
        let patches: Vec<String> = self.patches.iter().map(PatchFile::identity).collect();
        format!("{:?} {patches:?} {:?}", self.settings(), self.config.submodules)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        let Some(entry) = self.entry else { return settings };
        // Naming every key makes the compiler ask whether a new one decides the tree. The stamp
        // records the result of the keys that are passed over here.
        let SourceSettings {
            pins,
            pins_file,
            patch_series,
            patches,
            linked,
            package,
            git: _,
            reference: _,
            upstream: _,
            min_age_hours: _,
            sha256: _,
            folder: _,
            tag: _,
        } = entry;
        let mut set = |key: &str, value: String| settings.insert(key.to_owned(), value);
        if self.name != self.config.release.source {
            set(SOURCE_KEY, self.name.to_owned());
        }
        if *linked {
            set(LINKED_KEY, true.to_string());
        }
        for pin in pins {
            set(&format!("pin {}", pin.pr), pin.commit.clone());
        }
        if pins.len() > 1 {
            let commits: Vec<&str> = pins.iter().map(|pin| pin.commit.as_str()).collect();
            set("order of pins", commits.join(", "));
        }
        if let Some(file) = pins_file {
            set("pins file", files::slashed(file));
        }
        for (number, series) in (1..).zip(patch_series) {
            let folder = files::slashed(&series.folder);
            let target = files::slashed(&series.target);
            set(&format!("series {number}"), format!("{folder} in ./{target}"));
        }
        let paths: Vec<String> = patches.iter().map(|patch| files::slashed(&patch.file)).collect();
        for (path, patch) in paths.iter().zip(&self.patches) {
            set(&format!("patch {path}"), patch.sha256_with_lf());
            if !patch.folder.is_empty() {
                set(&format!("folder of patch {path}"), patch.folder.clone());
            }
        }
        if paths.len() > 1 {
            set("order of patches", paths.join(", "));
        }
        if package.is_none() {
            for (path, rule) in self.config.submodules.iter().flatten() {
                set(&format!("submodule {}", files::slashed(path)), describe(rule));
            }
        }
        settings
    }
}

fn describe(rule: &Submodule) -> String {
    match rule {
        Submodule::Fetch => "fetched".to_owned(),
        Submodule::Skip => "skipped".to_owned(),
        Submodule::Keep(paths) => {
            let paths: Vec<String> = paths.iter().map(|path| files::slashed(path)).collect();
            format!("only {}", paths.join(", "))
        }
    }
}
