//! Reads what a release on GitHub holds, even if an update of it was interrupted.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::formats::pending::{self, Announcement};
use crate::formats::{Asset, MANIFEST_FILE, Manifest, SBOM_FILE};
use crate::github::{GitHub, Release};
use crate::host::digest;
use crate::model::{Project, Repository, Tag};

pub struct Published {
    pub release: Release,
    /// Lists exactly the bundles that are on GitHub. `None` if the release has no manifest.
    pub manifest: Option<Manifest>,
    /// Every bundle is in at least one of these SBOMs.
    pub sboms: Vec<Value>,
}

impl Published {
    pub fn find(github: &GitHub, repository: &Repository, tag: &Tag) -> Result<Option<Self>> {
        let release = github.published_release(repository, tag.as_str())?;
        release.map(|release| Self::read(github, release)).transpose()
    }

    pub fn read(github: &GitHub, release: Release) -> Result<Self> {
        let Descriptions { manifests, sboms, has_own_manifest, announced, damage } =
            Descriptions::read(github, &release)?;
        // After an announcement, a damaged file is replaced when the update is finished.
        if let Some(damage) = damage
            && announced.is_empty()
        {
            return Err(damage);
        }
        let mut bundles: Vec<Asset> = Vec::new();
        for (index, manifest) in manifests.iter().enumerate() {
            let is_released = has_own_manifest && index == 0;
            for bundle in &manifest.assets {
                let Some(asset) = release.uploaded(&bundle.name) else { continue };
                let is_new = bundles.iter().all(|known| known.name != bundle.name);
                if is_new && (is_released || github.sha256(asset)? == bundle.sha256) {
                    bundles.push(bundle.clone());
                }
            }
        }
        let first = manifests.into_iter().next();
        let manifest = first.map(|manifest| Manifest { assets: bundles, ..manifest });
        Ok(Self { release, manifest, sboms })
    }

    pub fn bundles(&self) -> &[Asset] {
        self.manifest.as_ref().map_or(&[], |manifest| &manifest.assets)
    }

    pub fn is_interrupted(&self) -> bool {
        self.release.assets.iter().any(|asset| pending::is_file_name(&asset.name))
    }
}

/// Every manifest and SBOM that a release holds: its own first, and then the pending ones.
#[derive(Default)]
pub(super) struct Descriptions {
    pub manifests: Vec<Manifest>,
    pub sboms: Vec<Value>,
    pub has_own_manifest: bool,
    /// The names of the bundles in any [`Announcement`].
    pub announced: Vec<String>,
    /// Why the release's own manifest or SBOM cannot be understood.
    damage: Option<anyhow::Error>,
}

impl Descriptions {
    pub fn read(github: &GitHub, release: &Release) -> Result<Self> {
        let mut found = Self::default();
        for name in [MANIFEST_FILE, SBOM_FILE] {
            let Some(asset) = release.metadata(name) else { continue };
            if let Err(damage) = found.add(release, name, &github.asset_text(asset)?) {
                found.damage = Some(damage);
            }
        }
        found.has_own_manifest = !found.manifests.is_empty();
        let pending = release.assets.iter().filter(|asset| pending::is_file_name(&asset.name));
        // A pending file that arrived damaged is skipped, since no change can have followed it.
        for asset in pending.filter(|asset| asset.is_uploaded()) {
            let name = &asset.name;
            if pending::is_announcement(name) {
                let text = github.asset_text(asset)?;
                let Ok(Announcement { manifest, sbom }) = serde_json::from_str(&text) else {
                    continue;
                };
                found.announced.extend(manifest.assets.iter().map(|bundle| bundle.name.clone()));
                found.manifests.push(manifest);
                found.sboms.extend(sbom);
            } else if let Some(kind @ (MANIFEST_FILE | SBOM_FILE)) = pending::metadata_kind(name)
                && name.ends_with(&pending::file_name("", &github.sha256(asset)?))
            {
                found.add(release, kind, &github.asset_text(asset)?).ok();
            }
        }
        Ok(found)
    }

    fn add(&mut self, release: &Release, name: &str, text: &str) -> Result<()> {
        if name == MANIFEST_FILE {
            self.manifests.push(parse(release, name, text)?);
        } else {
            self.sboms.push(parse(release, name, text)?);
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(release: &Release, name: &str, text: &str) -> Result<T> {
    serde_json::from_str(text)
        .with_context(|| format!("cannot understand the {name} of {}", release.tag))
}

impl Manifest {
    /// `None` if no release has a manifest. The latest release may be one that a person made, and
    /// then the newest one with a manifest counts.
    pub fn of_latest_release(github: &GitHub, repository: &Repository) -> Result<Option<Self>> {
        let Some(latest) = github.latest_release(repository)? else { return Ok(None) };
        if let Some(manifest) = Self::of_release(github, &latest)? {
            return Ok(Some(manifest));
        }
        let mut releases = github.recent_releases(repository)?;
        releases.retain(|release| !release.draft && !release.prerelease);
        releases.retain(|release| release.metadata(MANIFEST_FILE).is_some());
        match releases.iter().max_by_key(|release| release.published_at) {
            Some(release) => Self::of_release(github, release),
            None => Ok(None),
        }
    }

    /// `None` if the release has no manifest.
    pub(crate) fn of_release(github: &GitHub, release: &Release) -> Result<Option<Self>> {
        let Descriptions { manifests, damage, .. } = Descriptions::read(github, release)?;
        match manifests.into_iter().next() {
            None => damage.map_or(Ok(None), Err),
            manifest => Ok(manifest),
        }
    }
}

/// Whether Studio's installer, which goes by names, could pick an asset.
pub(super) fn is_installable(project: &Project, name: &str) -> bool {
    project.studio && name.to_lowercase().ends_with(".zip")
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
