//! One entry of a `causes.toml`: when it applies, and how to prove it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex_lite::Regex;
use serde::Deserialize;

use super::Facts;
use crate::host::files;
use crate::host::text::starts_with_any;
use crate::model::Backend;
use crate::probe::environment::{Environment, LIBRARY_PATH};

/// The `causes.toml` in this folder describes each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    pub name: String,
    #[serde(default)]
    when: BTreeMap<String, String>,
    pub retry: Option<Retry>,
    #[serde(default)]
    pub stands_unproven: bool,
    pub cause: String,
    #[serde(default)]
    pub evidence: String,
    pub remedy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    pub unset: Vec<String>,
    set: BTreeMap<String, String>,
    /// The starts of file names.
    skip_folders_with: Vec<String>,
}

/// An environment in which to try again.
pub struct Change {
    /// `with` or `without`.
    pub preposition: &'static str,
    pub culprit: String,
    pub environment: Environment,
}

impl Cause {
    /// The backend's own causes, and then those of every backend.
    pub fn all(backend: Backend) -> Vec<Self> {
        let text = [backend.description().devices.causes, include_str!("causes.toml")].concat();
        let file: toml::Table = text.parse().expect("each causes.toml is valid");
        file["causes"].clone().try_into().expect("each causes.toml is valid")
    }

    /// If every condition holds, returns `facts` and what the patterns captured.
    pub fn test(&self, facts: &Facts) -> Option<Facts> {
        if facts.get("works") != self.when.get("works").map_or("no", String::as_str) {
            return None;
        }
        let mut known = facts.clone();
        for (fact, condition) in &self.when {
            let pattern = Regex::new(condition.trim_start_matches('!')).expect("it is valid");
            let value = facts.get(fact);
            let found = pattern.captures(&value);
            if found.is_some() == condition.starts_with('!') {
                return None;
            }
            for name in pattern.capture_names().flatten() {
                let group = found.as_ref()?.name(name);
                known.set(name, group.map_or("", |group| group.as_str().trim()));
            }
        }
        Some(known)
    }
}

impl Retry {
    /// Each suspect alone, and then all of them together.
    pub fn changes(&self, facts: &Facts, environment: &Environment) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (name, template) in &self.set {
            let value = facts.fill(template);
            let culprit = format!("{name}={value}");
            let mut environment = environment.clone();
            environment.insert(name.into(), value.into());
            changes.push(Change { preposition: "with", culprit, environment });
        }
        let is_set = |name: &&String| environment.contains_key(OsStr::new(name));
        for names in suspects(self.unset.iter().filter(is_set).collect()) {
            let shown = Vec::from_iter(names.iter().map(|name| facts.get(&format!("${name}"))));
            let mut environment = environment.clone();
            environment.retain(|name, _| !names.iter().any(|unset| name == unset.as_str()));
            let culprit = shown.join(" and ");
            changes.push(Change { preposition: "without", culprit, environment });
        }
        let path = environment.get(OsStr::new(LIBRARY_PATH)).into_iter().flat_map(env::split_paths);
        let path: Vec<PathBuf> = path.collect();
        for folders in suspects(path.iter().filter(|folder| self.has_suspect(folder)).collect()) {
            let shown = Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy()));
            let rest = env::join_paths(path.iter().filter(|folder| !folders.contains(folder)))?;
            let mut environment = environment.clone();
            environment.insert(LIBRARY_PATH.into(), rest);
            let culprit = shown.join(" and ");
            changes.push(Change { preposition: "without", culprit, environment });
        }
        Ok(changes)
    }

    fn has_suspect(&self, folder: &Path) -> bool {
        let entries = files::list(folder).unwrap_or_default();
        entries.iter().any(|file| starts_with_any(&files::name(file), &self.skip_folders_with))
    }
}

fn suspects<T: Clone>(all: Vec<T>) -> Vec<Vec<T>> {
    let mut groups = Vec::from_iter(all.chunks(1).map(<[T]>::to_vec));
    if all.len() > 1 {
        groups.push(all);
    }
    groups
}
