//! Reads what a release on GitHub holds, even if an update of it was interrupted.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::formats::pending::{self, Pending};
use crate::formats::{Asset, MANIFEST_FILE, Manifest, SBOM_FILE};
use crate::github::{self, GitHub, Release};
use crate::host::digest;
use crate::model::{Repository, Tag};

pub struct Published {
    pub release: Release,
    /// Lists exactly the bundles that are on GitHub. `None` if the release has no manifest.
    pub manifest: Option<Manifest>,
    /// Between them, these describe every bundle.
    pub sboms: Vec<Value>,
    /// Bundles that an unfinished update set out to add, and that did not arrive whole.
    pub unfinished: Vec<String>,
}

impl Published {
    pub fn find(github: &GitHub, repository: &Repository, tag: &Tag) -> Result<Option<Self>> {
        let release = github.published_release(repository, tag.as_str())?;
        release.map(|release| Self::read(github, release)).transpose()
    }

    pub fn read(github: &GitHub, release: Release) -> Result<Self> {
        let mut manifest = Manifest::of_release(github, &release)?;
        let mut sboms = Vec::from_iter(named(github, &release, SBOM_FILE)?);
        let mut bundles: Vec<Asset> = manifest.iter().flat_map(|it| it.assets.clone()).collect();
        bundles.retain(|bundle| release.asset(&bundle.name).is_some());
        let mut unfinished = Vec::new();
        for file in pending_files(&release) {
            // One that is damaged was never followed by any other change.
            let Ok(update) = serde_json::from_str::<Pending>(&github.asset_text(file)?) else {
                continue;
            };
            for bundle in &update.manifest.assets {
                let is_known = bundles.iter().any(|known| known.name == bundle.name);
                if !is_known && has_arrived(github, &release, bundle)? {
                    bundles.push(bundle.clone());
                }
                unfinished.push(bundle.name.clone());
            }
            sboms.extend(update.sbom);
            manifest.get_or_insert(update.manifest);
        }
        unfinished.retain(|name| bundles.iter().all(|bundle| bundle.name != *name));
        let manifest = manifest.map(|manifest| Manifest { assets: bundles, ..manifest });
        Ok(Self { release, manifest, sboms, unfinished })
    }

    pub fn bundles(&self) -> &[Asset] {
        self.manifest.as_ref().map_or(&[], |manifest| &manifest.assets)
    }

    pub fn is_interrupted(&self) -> bool {
        pending_files(&self.release).next().is_some()
    }
}

impl Manifest {
    /// `None` if there is no release, or it has no manifest.
    pub fn of_latest_release(github: &GitHub, repository: &Repository) -> Result<Option<Self>> {
        let release = github.latest_release(repository)?;
        release.map_or(Ok(None), |release| Self::of_release(github, &release))
    }

    pub(crate) fn of_release(github: &GitHub, release: &Release) -> Result<Option<Self>> {
        named(github, release, MANIFEST_FILE)
    }
}

/// Another tag for the same source. Equal reasons give equal tags.
pub fn other_tag(tag: &Tag, upstream_tag: Option<&str>, reason: &str) -> Tag {
    let id = digest::sha256(format!("{tag}\n{reason}").as_bytes());
    let under = |base: &str| format!("{base}-u{}", &id[..7]).parse().ok();
    upstream_tag
        .and_then(under)
        .or_else(|| under(tag.as_str()))
        .expect("a tag with a suffix is a tag")
}

/// What to tell a maintainer whose release cannot take the legs that it lacks.
pub fn immutable_advice(tag: &Tag, upstream_tag: Option<&str>) -> String {
    let other = other_tag(tag, upstream_tag, "immutable");
    format!(
        "{tag} is an immutable release, so nothing can be added to it; to release every leg under \
         a new tag, run the workflow with the input `tag` set to {other}, or pass --tag to `source`"
    )
}

fn pending_files(release: &Release) -> impl Iterator<Item = &github::Asset> {
    release.assets.iter().filter(|asset| asset.is_uploaded() && pending::is_file_name(&asset.name))
}

fn has_arrived(github: &GitHub, release: &Release, bundle: &Asset) -> Result<bool> {
    let Some(asset) = release.asset(&bundle.name).filter(|it| it.is_uploaded()) else {
        return Ok(false);
    };
    Ok(asset.sha256.clone().map_or_else(|| github.hash_of_content(asset), Ok)? == bundle.sha256)
}

fn named<T: DeserializeOwned>(github: &GitHub, release: &Release, name: &str) -> Result<Option<T>> {
    let Some(asset) = release.asset(name).filter(|it| it.is_uploaded()) else { return Ok(None) };
    match serde_json::from_str(&github.asset_text(asset)?) {
        // An upload that arrived damaged is replaced when the update is finished.
        Err(_) if pending_files(release).next().is_some() => Ok(None),
        outcome => {
            outcome.with_context(|| format!("cannot understand the {name} of {}", release.tag))
        }
    }
}
