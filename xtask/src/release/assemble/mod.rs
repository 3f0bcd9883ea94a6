//! Turns a folder of built legs into a release that may be published.

mod admission;
mod notes;
mod regressions;
mod sbom;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use self::admission::Admitted;
use crate::config::Config;
use crate::formats::{
    AbsentLeg, Asset, CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, Manifest, NOTES_FILE, SBOM_FILE,
    Stamp, assembled,
};
use crate::host::{console, files};
use crate::model::{Leg, Repository};
use crate::studio;
use crate::usage_error;

/// Writes the metadata, and marks `dist` as ready to publish. No asset is moved or deleted, not even a dropped one.
pub fn assemble(
    config: &Config,
    dist: &Path,
    repository: Option<&Repository>,
    previous: Option<&Manifest>,
) -> Result<Manifest> {
    if !dist.is_dir() {
        return Err(usage_error!(
            "{} is not a folder; name the one that holds the assets",
            dist.display()
        ));
    }
    // If this run refuses the folder, an earlier success must not let it be published.
    files::remove(&dist.join(assembled::FILE_NAME))?;
    let stamp = admission::shared_stamp(config, dist)?;
    let (admitted, absent) = admit_all(config, dist, &stamp)?;
    let mut manifest = Manifest {
        schema: Manifest::SCHEMA,
        tag: stamp.tag,
        upstream_tag: stamp.upstream_tag.map(String::from),
        patches: stamp.patches,
        source_repo: stamp.source_repo,
        source_commit: stamp.source_commit,
        publish_repo: repository.map(Repository::to_string),
        generated_at: stamp.source_date.to_string(),
        assets: admitted.iter().map(|it| it.asset.clone()).collect(),
        absent,
        regressions: Vec::new(),
    };
    manifest.regressions =
        previous.map(|it| regressions::between(it, &manifest)).unwrap_or_default();
    let size = serde_json::to_vec_pretty(&manifest)?.len();
    if config.project.studio && size > studio::LARGEST_MANIFEST {
        console::warning(format!(
            "the manifest has {size} bytes, so the newest Studio will ignore it"
        ));
    }
    write_metadata(dist, &manifest, &admitted)?;
    assembled::write(dist)?;
    Ok(manifest)
}

fn admit_all(
    config: &Config,
    dist: &Path,
    stamp: &Stamp,
) -> Result<(Vec<Admitted>, Vec<AbsentLeg>)> {
    let (mut admitted, mut absent, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    let mut present: Vec<&Leg> = Vec::new();
    for leg in config.release_legs() {
        let _step = console::step(format!("Checking {}", leg.id));
        match admission::admit(leg, &dist.join(leg.asset(&stamp.tag)))? {
            Ok(it) => {
                admitted.push(it);
                present.push(leg);
            }
            Err(reason) if leg.required => {
                refusals.push(format!("{} is required, but {reason}", leg.id))
            }
            Err(reason) => {
                let rejected = dist.join(leg.asset(&stamp.tag)).exists();
                absent.push(AbsentLeg {
                    leg: leg.id.clone(),
                    label: leg.label.clone(),
                    reason,
                    rejected,
                });
            }
        }
    }
    if refusals.is_empty() && admitted.is_empty() {
        refusals.extend(absent.iter().map(|it| format!("{}: {}", it.leg, it.reason)));
    }
    if refusals.is_empty() && config.project.studio {
        refusals.extend(studio::replay(&present, &stamp.tag).iter().map(ToString::to_string));
    }
    ensure!(refusals.is_empty(), "{} cannot be released:\n- {}", stamp.tag, refusals.join("\n- "));
    admitted.sort_by_key(|it| it.asset.name.to_lowercase());
    Ok((admitted, absent))
}

fn write_metadata(dist: &Path, manifest: &Manifest, admitted: &[Admitted]) -> Result<()> {
    let hashes: BTreeMap<&str, &str> =
        manifest.assets.iter().map(|it| (&*it.name, &*it.sha256)).collect();
    let checksums: String = hashes.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
    files::write_json(&dist.join(MANIFEST_FILE), manifest)?;
    files::write_json(&dist.join(HASHES_FILE), &hashes)?;
    files::write(&dist.join(CHECKSUMS_FILE), checksums)?;
    files::write_json(&dist.join(SBOM_FILE), &sbom::cyclonedx(manifest, admitted))?;
    files::write(&dist.join(NOTES_FILE), notes::render(manifest))
}
