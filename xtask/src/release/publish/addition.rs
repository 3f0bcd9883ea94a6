//! Adds the legs that a public release lacks, and brings its metadata up to date.
//!
//! The order makes a kill harmless: first a file that says what the release is to become, then the
//! bundles, then the metadata and the notes. Deleting that first file ends the update.

use std::path::Path;
use std::slice;

use anyhow::{Result, bail};

use super::assets::Uploader;
use super::comparison::AssetDifference;
use super::{Dist, LocalFile, Publisher};
use crate::formats::pending::{self, Pending};
use crate::formats::{METADATA_FILES, SBOM_FILE};
use crate::github::Asset;
use crate::host::{console, digest, files};
use crate::release::published::{self, Published};

/// Fails unless the folder only adds to the release.
pub fn require_possible(
    dist: &Dist,
    published: &Published,
    differences: &[AssetDifference],
) -> Result<()> {
    let ours = &dist.manifest;
    let has_news = published.manifest.as_ref().is_some_and(|theirs| {
        let adds_a_leg = ours.assets.len() > theirs.assets.len() || ours.absent != theirs.absent;
        theirs.source_commit == ours.source_commit && (adds_a_leg || published.is_interrupted())
    });
    let is_harmless = |difference: &AssetDifference| match difference {
        AssetDifference::Extra(asset) if METADATA_FILES.contains(&&*asset.name) => false,
        other => other.asset_to_delete().is_none_or(|asset| may_delete(published, asset)),
    };
    if !has_news || !differences.iter().all(is_harmless) {
        let lines: String =
            differences.iter().map(|difference| format!("\n  {difference}")).collect();
        bail!(
            "{} is published already with other files, and a published bundle is never altered; \
             publish under a new tag, or add missing legs with `assemble --previous-release`{lines}",
            ours.tag
        );
    }
    if published.release.immutable {
        bail!(published::immutable_advice(&ours.tag, ours.upstream_tag.as_deref()));
    }
    Ok(())
}

/// False for a bundle that users may have downloaded, and for anyone else's file.
pub fn may_delete(published: &Published, asset: &Asset) -> bool {
    !asset.is_uploaded()
        || METADATA_FILES.contains(&&*asset.name)
        || pending::is_file_name(&asset.name)
        || published.unfinished.contains(&asset.name)
}

pub fn add(destination: Publisher, dist: &Dist, published: &Published) -> Result<()> {
    let Publisher { github, repository, .. } = destination;
    let (release, _step) = (&published.release, console::step(format!("Adding to {}", dist.tag())));
    let uploader = Uploader { destination, release };
    let scratch = tempfile::tempdir()?;
    let announcement = write_pending(dist, scratch.path())?;
    uploader.make_match(slice::from_ref(&announcement), |name| name == announcement.name)?;
    let is_metadata = |name: &str| METADATA_FILES.contains(&name);
    uploader.make_match(&dist.files, |name| !is_metadata(name) && !pending::is_file_name(name))?;
    // One at a time, so that each is missing only for a moment.
    for file in METADATA_FILES {
        uploader.make_match(&dist.files, |name| name == *file)?;
    }
    let is_latest = github.latest_release(repository)?.is_some_and(|it| it.id == release.id);
    github.edit_release(repository, release, Some(&dist.notes), is_latest)?;
    uploader.make_match(&dist.files, |_| true)
}

fn write_pending(dist: &Dist, folder: &Path) -> Result<LocalFile> {
    let sbom = dist.files.iter().find(|file| file.name == SBOM_FILE);
    let sbom = sbom.map(|file| files::read_json(file.local_path()?)).transpose()?;
    let content = serde_json::to_vec(&Pending { manifest: dist.manifest.clone(), sbom })?;
    let name = pending::file_name(&digest::sha256(&content));
    files::write(&folder.join(&name), content)?;
    LocalFile::read(folder, &name, None)
}
