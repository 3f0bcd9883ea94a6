//! Tells the files that this tool uploaded from those of a person, whatever their names.
//!
//! A file is ours only by evidence. GitHub's `uploader` is none, since our token may be a person's.

use anyhow::Result;
use serde_json::Value;

use super::{Publisher, notes};
use crate::formats::{
    CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, SBOM_FILE, metadata_kind, pending,
};
use crate::github::{Asset, Release};
use crate::release::assemble;
use crate::release::published::Descriptions;

impl Publisher<'_> {
    pub(super) fn is_ours(&self, release: &Release, asset: &Asset) -> Result<bool> {
        let name = asset.name.as_str();
        if asset.has_our_label() || pending::is_file_name(name) {
            return Ok(true);
        }
        let file = self.dist.file(name);
        if !asset.is_uploaded() {
            return Ok(file.is_some());
        }
        let sha256 = self.github.sha256(asset)?;
        if file.is_some_and(|file| file.sha256 == sha256)
            || notes::lists_upload(release.body(), name, &sha256)
        {
            return Ok(true);
        }
        // Earlier versions set no label, so the release's own metadata must vouch for their files.
        let descriptions = Descriptions::read(self.github, release)?;
        let manifests = descriptions.manifests.iter().chain([&self.dist.manifest]);
        let mut bundles = manifests.flat_map(|manifest| &manifest.assets);
        Ok(match metadata_kind(name).unwrap_or(name) {
            MANIFEST_FILE | SBOM_FILE if !descriptions.announced.is_empty() => true,
            MANIFEST_FILE => descriptions.has_own_manifest,
            SBOM_FILE => {
                let sbom = serde_json::from_str::<Value>(&self.github.asset_text(asset)?);
                sbom.is_ok_and(|sbom| sbom["metadata"]["component"]["version"] == *release.tag)
            }
            CHECKSUMS_FILE | HASHES_FILE => {
                let our_lines: String = bundles
                    .map(|bundle| {
                        format!("{0}  {1}\n{{\"{1}\": \"{0}\",}}\n", bundle.sha256, bundle.name)
                    })
                    .collect();
                self.github.asset_text(asset)?.lines().all(|line| our_lines.contains(line.trim()))
            }
            // After an announcement, a bundle that arrived damaged had its real name.
            _ => {
                bundles.any(|bundle| bundle.name == name && bundle.sha256 == sha256)
                    || descriptions.announced.iter().any(|announced| announced == name)
            }
        })
    }

    /// The notes that an earlier version, which wrote no comments, may have given `release`.
    pub(super) fn unmarked_notes(&self, release: &Release) -> Result<Vec<String>> {
        if notes::has_our_notes(release.body()) {
            return Ok(Vec::new());
        }
        let manifests = Descriptions::read(self.github, release)?.manifests;
        let earlier = manifests.iter().map(assemble::notes::render);
        Ok(earlier.chain([self.dist.notes.clone()]).collect())
    }

    /// The assets of `release` that are not ours.
    pub(super) fn foreign_assets<'a>(&self, release: &'a Release) -> Result<Vec<&'a Asset>> {
        let mut foreign = Vec::new();
        for asset in &release.assets {
            if !self.is_ours(release, asset)? {
                foreign.push(asset);
            }
        }
        Ok(foreign)
    }
}
