//! Compares a published release with what today's configuration would release.

use std::collections::BTreeSet;

use anyhow::Result;

use super::published::{self, Published};
use crate::build::recipe;
use crate::config::Config;
use crate::formats::{Asset, Manifest, Recipe, Stamp};
use crate::github::GitHub;
use crate::host::console;
use crate::model::{Gfx, Leg, Promise, Repository, Tag};

/// What is left to do for a tag.
pub struct Standing {
    pub tag: Tag,
    pub exists: bool,
    /// The ids of the legs that need no building.
    pub published: Vec<String>,
    /// Why a run has nothing to do, if that is so.
    pub reason_to_skip: Option<String>,
}

impl Standing {
    pub fn unreleased(tag: &Tag) -> Self {
        Self { tag: tag.clone(), exists: false, published: Vec::new(), reason_to_skip: None }
    }

    /// If the source's tag was released from another configuration and `may_rename`, this gives a new tag.
    pub fn of(
        config: &Config,
        github: &GitHub,
        repository: &Repository,
        stamp: &Stamp,
        may_rename: bool,
    ) -> Result<Self> {
        let (tag, upstream_tag) = (&stamp.tag, stamp.upstream_tag.as_ref().map(Tag::as_str));
        let Some(release) = Published::find(github, repository, tag)? else {
            return Ok(Self::unreleased(tag));
        };
        let skip =
            |reason| Self { exists: true, reason_to_skip: Some(reason), ..Self::unreleased(tag) };
        let released = format!("{tag} is released already");
        let Some(manifest) = &release.manifest else { return Ok(skip(released)) };
        let changes = changes_since(config, manifest, &stamp.source_commit)?;
        if !changes.is_empty() {
            let reason =
                format!("{tag} was released from another configuration: {}", changes.join("; "));
            if !may_rename {
                console::warning(format!("{reason}; choose another tag"));
                return Ok(skip(released));
            }
            let tag = published::other_tag(tag, upstream_tag, &fingerprint(config)?);
            console::note(format!("{reason}; using {tag}"));
            return Self::of(config, github, repository, &Stamp { tag, ..stamp.clone() }, false);
        }
        let is_listed = |name: &String| manifest.assets.iter().any(|asset| asset.name == *name);
        let (present, missing): (Vec<&Leg>, Vec<&Leg>) =
            config.release_legs().partition(|leg| leg.asset_names(tag).iter().all(is_listed));
        if missing.is_empty() && !release.is_interrupted() {
            return Ok(skip(released));
        }
        let missing = Vec::from_iter(missing.iter().map(|leg| leg.id.as_str())).join(", ");
        if release.release.immutable {
            let advice = published::immutable_advice(tag, upstream_tag);
            console::warning(format!("the release lacks {missing}. {advice}"));
            return Ok(skip(advice));
        }
        let published = present.iter().map(|leg| leg.id.clone()).collect();
        Ok(Self { exists: true, published, ..Self::unreleased(tag) })
    }
}

/// Why the bundles in `manifest` are not what this configuration builds from `commit`.
pub fn changes_since(config: &Config, manifest: &Manifest, commit: &str) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    if !manifest.source_commit.is_empty() && manifest.source_commit != commit {
        changes.push(format!("its source was {}, and is now {commit}", manifest.source_commit));
    }
    let legs = config.release_assets();
    for asset in &manifest.assets {
        match legs.iter().find(|leg| leg.asset(&manifest.tag) == asset.name) {
            Some(leg) => changes.extend(changes_to_leg(config, leg, asset)?),
            None => changes.push(format!("no leg gives {}", asset.name)),
        }
    }
    // Another pipeline's release cannot be vouched for, so nothing is added to it.
    if manifest.assets.iter().any(|asset| asset.leg.is_none()) {
        let names = BTreeSet::from_iter(manifest.assets.iter().map(|asset| &asset.name));
        let lacking =
            config.release_legs().filter(|leg| !names.contains(&leg.asset(&manifest.tag)));
        changes.extend(lacking.map(|leg| format!("another tool made it, without {}", leg.id)));
    }
    Ok(changes)
}

fn changes_to_leg(config: &Config, leg: &Leg, asset: &Asset) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    if let Some(built) = &asset.recipe {
        changes.extend(recipe::changes(built, &recipe::of(config, leg)?));
    }
    if let Some(built) = &asset.promise {
        changes.extend(recipe::changes(&terms(built), &terms(&leg.promise)));
    }
    Ok(changes.iter().map(|change| format!("in {}, {change}", leg.title())).collect())
}

/// The parts of a promise that change a bundle, as opposed to those that only judge it.
fn terms(promise: &Promise) -> Recipe {
    let terms = [
        ("gfx", Gfx::join(&promise.gfx, " ")),
        ("runtime", format!("{:?}", promise.runtime).to_lowercase()),
        ("floor", promise.floor.to_string()),
        ("signed", promise.signed.to_string()),
    ];
    terms.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn fingerprint(config: &Config) -> Result<String> {
    let describe =
        |leg: &Leg| Ok((leg.name_template(), recipe::of(config, leg)?, terms(&leg.promise)));
    let legs: BTreeSet<_> = config.release_assets().iter().map(describe).collect::<Result<_>>()?;
    Ok(serde_json::to_string(&legs)?)
}
