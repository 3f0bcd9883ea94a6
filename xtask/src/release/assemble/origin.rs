//! Requires all legs in a folder to come from one source, and to have been built as planned.
//!
//! A mix, or a local-only build, means that the folder is not the output of one release run. So the
//! folder is refused whole, even if only an optional leg is at fault.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::config::Config;
use crate::formats::{self, Manifest, Receipt, Stamp};
use crate::host::{console, files};
use crate::model::{Leg, Tag};
use crate::plan::{PlannedSource, ReleasePlan, recipe};
use crate::release::remaining;
use crate::source;

/// The receipts in `dist` that belong to `legs`. An unreadable receipt is reported with its leg.
pub fn receipts(legs: &[&Leg], dist: &Path, tag: Option<&Tag>) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    for path in files::matching(dist, &format!("*.{}", Receipt::SUFFIX))? {
        let Ok(receipt) = files::read_json::<Receipt>(&dist.join(&path)) else { continue };
        let name = &receipt.asset;
        ensure!(
            Receipt::path_beside(Path::new(name)) == path,
            "{} is the receipt of another asset, {name}",
            path.display()
        );
        let tag = tag.unwrap_or(&receipt.bundle.stamp.tag);
        let mut assets = legs.iter().flat_map(|leg| leg.assets(tag));
        if assets.any(|asset| asset.name == *name) {
            receipts.push(receipt);
        } else {
            console::warning(format!("{name} belongs to no leg of the release, so it is left out"));
        }
    }

    let mut reasons = String::new();
    for Receipt { asset, bundle, .. } in &receipts {
        reasons.extend(bundle.local_only.iter().map(|reason| format!("\n- {asset}: {reason}")));
    }
    ensure!(reasons.is_empty(), "a local-only build cannot be released:{reasons}");
    Ok(receipts)
}

/// The source of the folder's legs, or else of the `public` release, under today's settings.
pub fn source(
    config: &Config,
    dist: &Path,
    receipts: &[Receipt],
    public: Option<&Manifest>,
) -> Result<PlannedSource> {
    let (stamp, recorded) = match (receipts.first(), public) {
        (Some(Receipt { bundle, .. }), _) => (bundle.stamp.clone(), bundle.recipe.clone()),
        (None, Some(manifest)) => {
            (stamp_of(manifest)?, manifest.assets.iter().find_map(|asset| asset.recipe.clone()))
        }
        (None, None) => bail!(
            "{} holds no leg of the release with its {}; `build-leg` writes both",
            dist.display(),
            Receipt::SUFFIX
        ),
    };
    let settings = source::current_settings(config, &recorded.unwrap_or_default())?;
    Ok(PlannedSource { stamp, settings })
}

/// Holds the new bundles, and those that are `public` under the tag, to the plan.
pub fn require_as_planned(
    plan: &ReleasePlan,
    receipts: &[Receipt],
    public: Option<&Manifest>,
) -> Result<()> {
    let mut faults = Vec::new();
    for Receipt { asset: name, bundle, .. } in receipts {
        ensure!(
            bundle.stamp == plan.source.stamp,
            "the legs have a mixed tag or commit; build all from one source: {name} is {}, and the release is {}",
            describe(&bundle.stamp),
            describe(&plan.source.stamp)
        );
        let (leg, asset) = plan.asset(name).with_context(|| format!("the plan has no {name}"))?;
        let today = leg.recipe_for(asset);
        let built = recipe::recorded(bundle.recipe.as_ref(), Some(&bundle.promise), &today);
        for change in formats::recipe_changes(&built, &today) {
            faults.push(format!("{name}: {change}; build it again"));
        }
    }
    ensure!(
        faults.is_empty(),
        "the legs do not match the configuration:\n- {}",
        faults.join("\n- ")
    );
    let changes =
        public.map(|manifest| remaining::changes_since(manifest, plan)).unwrap_or_default();
    ensure!(
        changes.is_empty(),
        "{} was released from another configuration, so it needs a new tag, which \
         `source --repo` derives:\n- {}",
        plan.tag(),
        changes.join("\n- ")
    );
    require_same_files(receipts, public)
}

fn require_same_files(receipts: &[Receipt], public: Option<&Manifest>) -> Result<()> {
    let new = receipts.iter().map(|receipt| (&receipt.asset, &receipt.bundle.source_sha256));
    let public_assets = public.iter().flat_map(|manifest| &manifest.assets);
    let old = public_assets.map(|asset| (&asset.name, &asset.source_sha256));
    let mut hashes = old.chain(new).filter_map(|(name, sha256)| Some((name, sha256.as_ref()?)));
    if let Some((first, sha256)) = hashes.next()
        && let Some((other, _)) = hashes.find(|(_, other)| *other != sha256)
    {
        bail!(
            "{first} and {other} were built from different source files; build all from one source"
        );
    }
    Ok(())
}

fn describe(Stamp { tag, source_commit, patches, .. }: &Stamp) -> String {
    let patches: String = patches.iter().map(|patch| format!(" + {patch}")).collect();
    format!("{tag} at {source_commit}{patches}")
}

fn stamp_of(manifest: &Manifest) -> Result<Stamp> {
    Ok(Stamp {
        tag: manifest.tag.clone(),
        upstream_tag: manifest.upstream_tag.as_ref().and_then(|tag| tag.parse().ok()),
        source_repo: manifest.source_repo.clone(),
        source_commit: manifest.source_commit.clone(),
        patches: manifest.patches.clone(),
        left_out: manifest.left_out.clone(),
        source_date: manifest.generated_at.parse().context("the published manifest has no date")?,
    })
}
