//! Turns a folder of built legs into a release that may be published.

mod admission;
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

use self::admission::Admitted;
pub use self::earlier::Earlier;
use super::published::Published;
use crate::config::Config;
use crate::formats::{
    AbsentLeg, Asset, BUILT_FILE, CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, Manifest, NOTES_FILE,
    SBOM_FILE, assembled,
};
use crate::host::{console, files, parallel};
use crate::model::{Leg, Repository, Tag};
use crate::studio;
use crate::usage_error;

/// The step outputs that the `assemble` command sets in Actions.
pub const OUTPUTS: &[&str] = &["built", "absent"];

/// A tarball is read on one core, but each check unpacks gigabytes into the temporary folder.
const MOST_CHECKS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(3).unwrap();

pub struct Assembled {
    pub manifest: Manifest,
    /// How many of its bundles are not public yet.
    pub built: usize,
    pub previous: Option<Manifest>,
}

/// Writes the metadata, and marks `dist` as ready to publish. No asset is moved or deleted, not even a dropped one.
///
/// `tag` is needed only where the folder may hold no leg at all.
pub fn assemble_onto(
    config: &Config,
    dist: &Path,
    repository: Option<&Repository>,
    tag: Option<&Tag>,
    find_earlier: impl FnOnce(&Tag) -> Result<Earlier>,
) -> Result<Assembled> {
    if !dist.is_dir() {
        return Err(usage_error!(
            "{} is not a folder; name the one that holds the assets",
            dist.display()
        ));
    }
    // If this run refuses the folder, an earlier success must not let it be published.
    files::remove(&dist.join(assembled::FILE_NAME))?;
    let receipts = origin::receipts(config, dist)?;
    let built_tag = receipts.first().map(|receipt| &receipt.bundle.stamp.tag);
    if let Some((asked, built)) = tag.zip(built_tag) {
        ensure!(asked == built, "{} holds the legs of {built}, not of {asked}", dist.display());
    }
    let Earlier { previous, published } =
        tag.or(built_tag).map(find_earlier).transpose()?.unwrap_or_default();
    let public = published.as_ref().and_then(|it| it.manifest.as_ref());
    let stamp = origin::shared_stamp(config, dist, &receipts, public)?;
    let (admitted, absent) = admit_all(config, dist, &stamp.tag, public)?;
    let kept = published.as_ref().map_or(&[][..], Published::bundles);
    let mut manifest = Manifest {
        schema: Manifest::SCHEMA,
        tag: stamp.tag,
        upstream_tag: stamp.upstream_tag.map(String::from),
        patches: stamp.patches,
        source_repo: stamp.source_repo,
        source_commit: stamp.source_commit,
        publish_repo: repository.map(Repository::to_string),
        generated_at: stamp.source_date.to_string(),
        assets: kept.iter().chain(admitted.iter().map(|it| &it.asset)).cloned().collect(),
        absent,
        regressions: Vec::new(),
        compared_with: None,
        rehearsal: config.is_rehearsal,
    };
    manifest.assets.sort_by_key(|asset| asset.name.to_lowercase());
    previous.iter().for_each(|previous| regressions::record(previous, &mut manifest));
    let size = serde_json::to_vec_pretty(&manifest)?.len();
    if config.project.studio && size > studio::LARGEST_MANIFEST {
        console::warning(format!(
            "the manifest has {size} bytes, so the newest Studio will ignore it"
        ));
    }
    let sboms = published.as_ref().map_or(&[][..], |it| &it.sboms);
    files::write_json(&dist.join(SBOM_FILE), &sbom::cyclonedx(&manifest, &admitted, sboms))?;
    files::write(&dist.join(BUILT_FILE), checksums(admitted.iter().map(|it| &it.asset)))?;
    write_metadata(dist, &manifest)?;
    assembled::write(dist, kept)?;
    Ok(Assembled { manifest, built: admitted.len(), previous })
}

/// Judges every leg that is not `public` already.
fn admit_all(
    config: &Config,
    dist: &Path,
    tag: &Tag,
    public: Option<&Manifest>,
) -> Result<(Vec<Admitted>, Vec<AbsentLeg>)> {
    let (mut admitted, mut absent, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    let parts = Vec::from_iter(config.release_legs().flat_map(Leg::with_profiles));
    let step = console::step(format!("Checking {} assets", parts.len()));
    let judge = |part| admit_unless_public(part, dist, tag, public);
    let threads = parallel::cores().min(MOST_CHECKS_AT_ONCE);
    let verdicts =
        parallel::map(threads, parts.iter(), judge, |it| it.collect::<Result<Vec<_>>>())?;
    drop(step);
    let mut present: Vec<&Leg> = Vec::new();
    for (part, verdict) in parts.iter().zip(verdicts) {
        let is_whole = part.promise.profile.is_none();
        match verdict {
            // A profile is never released without its whole bundle.
            _ if !is_whole && !present.iter().any(|leg| leg.id == part.id) => {}
            Ok(new) => {
                admitted.extend(new);
                present.extend(is_whole.then_some(part));
            }
            Err(it) if part.required => {
                refusals.push(format!("{} is required, but {}", part.id, it.reason))
            }
            Err(it) => absent.push(it),
        }
    }
    if refusals.is_empty() && present.is_empty() {
        refusals.extend(absent.iter().map(|it| format!("{}: {}", it.leg, it.reason)));
    }
    // A rehearsal may have only some legs, and `check` has replayed the whole set.
    if refusals.is_empty() && config.project.studio && !config.is_rehearsal {
        refusals.extend(studio::replay(&present, tag).iter().map(ToString::to_string));
        refusals.extend(studio::split_legs(&present, tag));
    }
    ensure!(refusals.is_empty(), "{tag} cannot be released:\n- {}", refusals.join("\n- "));
    Ok((admitted, absent))
}

/// `Ok(None)` for an asset that is published already.
fn admit_unless_public(
    leg: &Leg,
    dist: &Path,
    tag: &Tag,
    public: Option<&Manifest>,
) -> Result<Result<Option<Admitted>, AbsentLeg>> {
    let name = leg.asset(tag);
    if public.iter().flat_map(|it| &it.assets).any(|asset| asset.name == name) {
        console::note(format!("{} is published already, and stays as it is", leg.title()));
        return Ok(Ok(None));
    }
    console::note(format!("checking {}", leg.title()));
    let mut earlier = public.iter().flat_map(|it| &it.absent);
    let earlier = earlier.find(|it| it.leg == leg.id && it.label == leg.label);
    let failed_probes = earlier.map(|it| it.failed_probes.clone()).unwrap_or_default();
    Ok(admission::admit(leg, &dist.join(name), failed_probes)?.map(Some))
}

fn write_metadata(dist: &Path, manifest: &Manifest) -> Result<()> {
    files::write_json(&dist.join(MANIFEST_FILE), manifest)?;
    files::write_json(&dist.join(HASHES_FILE), &hashes(&manifest.assets))?;
    files::write(&dist.join(CHECKSUMS_FILE), checksums(&manifest.assets))?;
    files::write(&dist.join(NOTES_FILE), notes::render(manifest))
}

fn hashes<'a>(assets: impl IntoIterator<Item = &'a Asset>) -> BTreeMap<&'a str, &'a str> {
    assets.into_iter().map(|it| (&*it.name, &*it.sha256)).collect()
}

fn checksums<'a>(assets: impl IntoIterator<Item = &'a Asset>) -> String {
    hashes(assets).iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect()
}
