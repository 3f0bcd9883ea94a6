//! Turns a folder of built legs into a release that may be published.

pub(super) mod admission;
mod download_tables;
mod earlier;
pub(super) mod notes;
mod origin;
mod regressions;
mod sbom;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};

use self::admission::{Admitted, Candidate, Verdict};
pub use self::earlier::Earlier;
use super::published::Published;
use crate::config::Config;
use crate::formats::{
    AbsentLeg, Asset, BUILT_FILE, CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, Manifest, NOTES_FILE,
    SBOM_FILE, Stamp, assembled, metadata_in, metadata_name,
};
use crate::host::{console, files, parallel};
use crate::model::{AssetSpec, Leg, Repository, Tag};
use crate::plan::ReleasePlan;
use crate::studio;
use crate::usage_error;

/// The step outputs that the `assemble` command sets in Actions.
pub const OUTPUTS: &[&str] = &["built", "absent"];

/// A tarball is read on one core, but each check unpacks gigabytes into the temporary folder.
pub(super) const MOST_CHECKS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

pub struct Assembled {
    pub manifest: Manifest,
    /// How many of its bundles are not public yet.
    pub built: usize,
    pub previous: Option<Manifest>,
}

pub struct Request<'a> {
    pub config: &'a Config,
    pub dist: &'a Path,
    /// The stored plan. Without one, `legs` are planned for the source that the folder was built from.
    pub plan: Option<ReleasePlan>,
    pub legs: Vec<&'a Leg>,
    pub repository: Option<&'a Repository>,
    /// Needed only where the folder may hold no leg at all, or the legs of other tags too.
    pub tag: Option<&'a Tag>,
}

/// Writes the metadata, and marks the folder as ready to publish. No asset is moved or deleted, not
/// even a dropped one.
pub fn assemble(
    request: Request<'_>,
    find_earlier: impl FnOnce(&Tag) -> Result<Earlier>,
) -> Result<Assembled> {
    let Request { config, dist, plan, legs, repository, tag } = request;
    if !dist.is_dir() {
        return Err(usage_error!(
            "{} is not a folder; name the one that holds the assets",
            dist.display()
        ));
    }
    // If this run refuses the folder, an earlier success must not let the folder be published.
    files::remove(&dist.join(assembled::FILE_NAME))?;
    let receipts = origin::receipts(&legs, dist, tag)?;
    let built_tag = receipts.first().map(|receipt| &receipt.bundle.stamp.tag);
    let Earlier { previous, published } =
        tag.or(built_tag).map(find_earlier).transpose()?.unwrap_or_default();
    let public = published.as_ref().and_then(|release| release.manifest.as_ref());
    let plan = match plan {
        Some(plan) => plan,
        None => ReleasePlan::new(config, origin::source(config, dist, &receipts, public)?, &legs)?,
    };
    origin::require_as_planned(&plan, &receipts, public)?;
    let (admitted, absent) = admit_all(&plan, dist, public, previous.as_ref())?;
    let kept = published.as_ref().map_or(&[][..], Published::bundles);
    let new_assets = || admitted.iter().map(|bundle| &bundle.asset);
    let mut manifest = Manifest {
        publish_repo: repository.map(Repository::to_string),
        assets: kept.iter().chain(new_assets()).cloned().collect(),
        absent,
        prerelease: is_prerelease(config, &plan.source.stamp),
        rehearsal: plan.rehearsal || config.is_rehearsal,
        ..Manifest::empty(plan.source.stamp)
    };
    manifest.assets.sort_by_key(|asset| asset.name.to_lowercase());
    if let Some(previous) = &previous {
        regressions::record(previous, &mut manifest);
    }
    let size = serde_json::to_vec_pretty(&manifest)?.len();
    ensure!(
        !config.project.studio || size <= studio::LARGEST_MANIFEST,
        "the manifest has {size} bytes, so the newest Studio would ignore it; release fewer assets"
    );
    let sboms = published.as_ref().map_or(&[][..], |release| &release.sboms);
    metadata_in(dist)?.iter().try_for_each(|earlier| files::remove(&dist.join(earlier)))?;
    let path_of = |file| dist.join(metadata_name(&config.project, file));
    files::write_json(&path_of(SBOM_FILE), &sbom::cyclonedx(&manifest, &admitted, sboms))?;
    files::write_json(&path_of(MANIFEST_FILE), &manifest)?;
    files::write_json(&path_of(HASHES_FILE), &hashes(&manifest.assets))?;
    files::write(&path_of(CHECKSUMS_FILE), checksums(&manifest.assets))?;
    files::write(&dist.join(NOTES_FILE), notes::render(&manifest))?;
    files::write(&dist.join(BUILT_FILE), checksums(new_assets()))?;
    let uploaded = new_assets().filter(|asset| !dist.join(&asset.name).exists());
    assembled::write(dist, &Vec::from_iter(kept.iter().chain(uploaded).cloned()))?;
    Ok(Assembled { manifest, built: admitted.len(), previous })
}

/// Whether a project that makes its own tags is releasing a commit that has no release tag. This
/// leaves out a fork that names an `upstream`, all of whose releases have derived tags.
fn is_prerelease(config: &Config, stamp: &Stamp) -> bool {
    let source = config.sources.get(&config.release.source);
    let has_own_tags =
        source.is_some_and(|source| source.git.is_some() && source.upstream.is_none());
    let project = &config.project;
    let number = |tag: &Tag| project.release_number(tag.as_str());
    // `upstream_tag` is the highest tag of the commit and its ancestors.
    let is_tagged = project.highest_release([stamp.tag.as_str()]).is_some()
        && stamp.upstream_tag.as_ref().and_then(number) >= number(&stamp.tag);
    project.plain_tag && has_own_tags && !is_tagged
}

/// Judges every planned asset that is not `public` already.
fn admit_all(
    plan: &ReleasePlan,
    dist: &Path,
    public: Option<&Manifest>,
    previous: Option<&Manifest>,
) -> Result<(Vec<Admitted>, Vec<AbsentLeg>)> {
    let planned = Vec::from_iter(plan.assets());
    let step = console::step(format!("Checking {} assets", planned.len()));
    let judge = |&(leg, asset)| admission::admit(&Candidate { leg, asset, dist, public, previous });
    let threads = parallel::cores().min(MOST_CHECKS_AT_ONCE);
    let verdicts = parallel::map(threads, &planned, judge)?;
    drop(step);

    let mut admitted = Vec::new();
    let mut absent = Vec::new();
    let mut refusals = Vec::new();
    let mut present: Vec<&AssetSpec> = Vec::new();
    for ((_, asset), verdict) in planned.into_iter().zip(verdicts) {
        // A profile is never released without its whole bundle, which comes first.
        if asset.profile().is_some() && !present.iter().any(|whole| whole.leg == asset.leg) {
            continue;
        }
        match verdict {
            Verdict::Public => present.push(asset),
            Verdict::Admitted(bundle) => {
                admitted.push(*bundle);
                present.push(asset);
            }
            Verdict::Absent(lack) if asset.required => {
                refusals.push(format!("{} is required, but {}", lack.leg, lack.reason));
            }
            Verdict::Absent(lack) => absent.push(lack),
        }
    }
    if refusals.is_empty() && present.is_empty() {
        refusals.extend(absent.iter().map(|lack| format!("{}: {}", lack.leg, lack.reason)));
    }
    // A rehearsal may have only some legs, and `check` has replayed the whole set.
    if refusals.is_empty()
        && !plan.rehearsal
        && present.iter().any(|asset| asset.promise.project.studio)
    {
        refusals.extend(studio::replay(&present).iter().map(ToString::to_string));
        refusals.extend(studio::split_legs(present));
    }
    ensure!(refusals.is_empty(), "{} cannot be released:\n- {}", plan.tag(), refusals.join("\n- "));
    Ok((admitted, absent))
}

fn hashes<'a>(assets: impl IntoIterator<Item = &'a Asset>) -> BTreeMap<&'a str, &'a str> {
    assets.into_iter().map(|asset| (&*asset.name, &*asset.sha256)).collect()
}

fn checksums<'a>(assets: impl IntoIterator<Item = &'a Asset>) -> String {
    hashes(assets).iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect()
}
