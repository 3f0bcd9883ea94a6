//! Compares a release's assets with the local files, by name, size and SHA-256.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use anyhow::Result;

use super::LocalFile;
use crate::github::{Asset, GitHub};
use crate::host::console;

pub enum AssetDifference<'a> {
    Missing(&'a LocalFile),
    Flawed {
        file: &'a LocalFile,
        asset: &'a Asset,
        flaw: String,
    },
    /// Studio could pick it in place of one of ours.
    Extra(&'a Asset),
}

pub struct Comparison<'a> {
    github: &'a GitHub,
    /// By asset id. An asset's content never changes, so one download settles it.
    downloaded_hashes: Mutex<BTreeMap<u64, String>>,
}

impl<'a> Comparison<'a> {
    pub fn new(github: &'a GitHub) -> Self {
        Self { github, downloaded_hashes: Mutex::default() }
    }

    pub fn differences<'b>(
        &self,
        files: &'b [LocalFile],
        assets: &'b [Asset],
    ) -> Result<Vec<AssetDifference<'b>>> {
        let is_extra = |asset: &&Asset| files.iter().all(|file| file.name != asset.name);
        let mut differences: Vec<_> =
            assets.iter().filter(is_extra).map(AssetDifference::Extra).collect();
        for file in files {
            differences.extend(self.difference(file, assets)?);
        }
        Ok(differences)
    }

    pub fn difference<'b>(
        &self,
        file: &'b LocalFile,
        assets: &'b [Asset],
    ) -> Result<Option<AssetDifference<'b>>> {
        let Some(asset) = assets.iter().find(|asset| asset.name == file.name) else {
            return Ok(Some(AssetDifference::Missing(file)));
        };
        Ok(self.flaw(file, asset)?.map(|flaw| AssetDifference::Flawed { file, asset, flaw }))
    }

    /// What keeps `asset` from being a copy of `file`, if anything.
    pub fn flaw(&self, file: &LocalFile, asset: &Asset) -> Result<Option<String>> {
        if !asset.is_uploaded() {
            return Ok(Some("is an unfinished upload".to_owned()));
        }
        if asset.size != file.size {
            return Ok(Some(format!("has {} bytes, not {}", asset.size, file.size)));
        }
        let sha256 = self.sha256(asset)?;
        Ok((sha256 != file.sha256).then(|| format!("has SHA-256 {sha256}, not {}", file.sha256)))
    }

    fn sha256(&self, asset: &Asset) -> Result<String> {
        let hashes = || self.downloaded_hashes.lock().expect("no holder of the lock can panic");
        if let Some(known) = asset.sha256.clone().or_else(|| hashes().get(&asset.id).cloned()) {
            return Ok(known);
        }
        console::note(format!(
            "GitHub has no digest for {}; downloading it to compare",
            asset.name
        ));
        let sha256 = self.github.hash_of_content(asset)?;
        hashes().insert(asset.id, sha256.clone());
        Ok(sha256)
    }
}

impl<'a> AssetDifference<'a> {
    pub fn name(&self) -> &'a str {
        match *self {
            Self::Missing(file) | Self::Flawed { file, .. } => &file.name,
            Self::Extra(asset) => &asset.name,
        }
    }

    pub fn file_to_upload(&self) -> Option<&'a LocalFile> {
        match *self {
            Self::Missing(file) | Self::Flawed { file, .. } => Some(file),
            Self::Extra(_) => None,
        }
    }

    pub fn asset_to_delete(&self) -> Option<&'a Asset> {
        match *self {
            Self::Flawed { asset, .. } | Self::Extra(asset) => Some(asset),
            Self::Missing(_) => None,
        }
    }
}

impl fmt::Display for AssetDifference<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(file) => write!(formatter, "{} on GitHub is missing", file.name),
            Self::Flawed { file, flaw, .. } => write!(formatter, "{} on GitHub {flaw}", file.name),
            Self::Extra(asset) => write!(formatter, "{} is on GitHub only", asset.name),
        }
    }
}
