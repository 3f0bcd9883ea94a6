//! Compares a plan with what its repository has published, to find what is left to release.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::published::{self, Published};
use crate::config::Config;
use crate::formats::{self, Manifest, Stamp, is_metadata_of};
use crate::github::{GitHub, Release};
use crate::host::console;
use crate::model::{Repository, Tag};
use crate::plan::{PlannedLeg, ReleasePlan, recipe};

pub struct Remaining {
    /// Lists the legs that are public already. Its tag is new if the source's own tag was taken.
    pub plan: ReleasePlan,
    pub tag_exists: bool,
    /// Why a run has nothing to do, if that is so.
    pub reason_to_skip: Option<String>,
}

impl Remaining {
    pub fn all_of(plan: ReleasePlan) -> Self {
        Self { plan, tag_exists: false, reason_to_skip: None }
    }

    /// A tag that was released from another configuration is replaced if `may_rename`.
    pub fn in_repository(
        config: &Config,
        repository: &Repository,
        mut plan: ReleasePlan,
        may_rename: bool,
    ) -> Result<Self> {
        let stamp = plan.source.stamp.clone();
        let tag = &stamp.tag;
        let upstream_tag = stamp.upstream_tag.as_ref().map(Tag::as_str);
        let Some(release) = Published::find(&GitHub::from_env()?, repository, tag)? else {
            return Ok(Self::all_of(plan));
        };
        let skip = |plan, reason| Self { plan, tag_exists: true, reason_to_skip: Some(reason) };
        let released = format!("{tag} is released already");
        let Some(manifest) = &release.manifest else {
            require_room_in(config, &release.release, &plan)?;
            return Ok(Self { tag_exists: true, ..Self::all_of(plan) });
        };
        let changes = changes_since(manifest, &plan);
        if !changes.is_empty() {
            let reason =
                format!("{tag} was released from another configuration: {}", changes.join("; "));
            ensure!(may_rename, "{reason}; choose another tag");
            let new_tag = published::other_tag(tag, upstream_tag, &all_recipes(&plan)?);
            console::note(format!("{reason}; using {new_tag}"));
            return Self::in_repository(
                config,
                repository,
                plan.under_tag(config, new_tag)?,
                false,
            );
        }
        let is_listed = |name: &String| manifest.assets.iter().any(|asset| asset.name == *name);
        let is_public = |leg: &&PlannedLeg| leg.assets.iter().all(|asset| is_listed(&asset.name));
        let (public, missing): (Vec<_>, Vec<_>) = plan.legs.iter().partition(is_public);
        let missing = Vec::from_iter(missing.iter().map(|leg| leg.id.as_str())).join(", ");
        plan.published = public.iter().map(|leg| leg.id.clone()).collect();
        if missing.is_empty() && !release.is_interrupted() {
            return Ok(skip(plan, released));
        }
        if release.release.immutable {
            let advice = published::immutable_advice(tag, upstream_tag);
            console::warning(format!("the release lacks {missing}. {advice}"));
            return Ok(skip(plan, advice));
        }
        Ok(Self { plan, tag_exists: true, reason_to_skip: None })
    }
}

/// Fails unless our assets can join a release that a person or another workflow has made.
fn require_room_in(config: &Config, release: &Release, plan: &ReleasePlan) -> Result<()> {
    let Stamp { tag, upstream_tag, .. } = &plan.source.stamp;
    let upstream_tag = upstream_tag.as_ref().map(Tag::as_str);
    ensure!(!release.immutable, published::immutable_advice(tag, upstream_tag));
    let competes = |name: &&String| {
        published::is_installable(&config.project, name)
            || is_metadata_of(&config.project, name)
            || plan.asset(name).is_some()
    };
    match release.assets.iter().map(|asset| &asset.name).find(competes) {
        Some(name) => bail!(
            "{tag} is released without our assets, and its {name} would compete with ours; rename or \
             delete that file, or pass another --tag"
        ),
        None => Ok(()),
    }
}

/// Why the bundles in `manifest` are not the ones that `plan` builds.
pub fn changes_since(manifest: &Manifest, plan: &ReleasePlan) -> Vec<String> {
    let mut changes = Vec::new();
    let commit = &plan.source.stamp.source_commit;
    if !manifest.source_commit.is_empty() && manifest.source_commit != *commit {
        changes.push(format!("its source was {}, and is now {commit}", manifest.source_commit));
    }
    for asset in &manifest.assets {
        let Some((leg, planned)) = plan.asset(&asset.name) else {
            changes.push(format!("no leg gives {}", asset.name));
            continue;
        };
        let today = leg.recipe_for(planned);
        let built = recipe::recorded(asset.recipe.as_ref(), asset.promise.as_ref(), &today);
        for change in formats::recipe_changes(&built, &today) {
            changes.push(format!("in {}, {change}", planned.title()));
        }
    }
    // Another pipeline's release cannot be vouched for, so nothing is added to such a release.
    if manifest.assets.iter().any(|asset| asset.leg.is_none()) {
        let names = BTreeSet::from_iter(manifest.assets.iter().map(|asset| &asset.name));
        let lacking = plan.legs.iter().filter(|leg| !names.contains(&leg.whole_bundle().name));
        changes.extend(lacking.map(|leg| format!("another tool made it, without {}", leg.id)));
    }
    changes
}

fn all_recipes(plan: &ReleasePlan) -> Result<String> {
    let recipes = plan.assets().map(|(leg, asset)| (&asset.name, leg.recipe_for(asset)));
    Ok(serde_json::to_string(&BTreeSet::from_iter(recipes))?)
}
