//! The file that tells `publish` that `assemble` accepted a folder.
//!
//! It holds the hashes of the metadata files, and the manifest among them holds those of the
//! assets. Any other name in it is an asset that is on GitHub already, and so need not be in the
//! folder. It guards against accidents, and is no signature.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{Asset, METADATA_FILES, Manifest, NOTES_FILE, metadata_in, metadata_kind};
use crate::host::{digest, files};

pub const FILE_NAME: &str = "sd-assembled.json";

/// By file name. `None` is a file that is not there.
type OptionalHashes = BTreeMap<String, Option<String>>;

pub fn write(dist: &Path, on_github: &[Asset]) -> Result<()> {
    let mut hashes = hashes(dist)?;
    hashes.extend(on_github.iter().map(|asset| (asset.name.clone(), Some(asset.sha256.clone()))));
    files::write_json(&dist.join(FILE_NAME), &hashes)
}

/// The assets of `manifest` that were on GitHub before the folder was assembled.
pub(crate) fn on_github(dist: &Path, manifest: &Manifest) -> Result<Vec<String>> {
    let recorded: OptionalHashes = files::read_json(&dist.join(FILE_NAME))?;
    let names = manifest.assets.iter().map(|asset| asset.name.clone());
    Ok(names.filter(|name| recorded.contains_key(name)).collect())
}

pub fn check(dist: &Path) -> Result<()> {
    let path = dist.join(FILE_NAME);
    ensure!(path.is_file(), "`assemble` has not passed {}; run it first", dist.display());
    let recorded: OptionalHashes = files::read_json(&path)?;
    let found = hashes(dist)?;
    let mut described = recorded.keys().filter(|name| metadata_kind(name).is_some());
    if let Some(name) = described.find(|name| !found.contains_key(*name)) {
        bail!("{name} is gone since `assemble` passed {}; run `assemble` again", dist.display());
    }
    for (name, hash) in found {
        ensure!(
            recorded.get(&name) == Some(&hash),
            "{name} has changed since `assemble` passed {}; run `assemble` again",
            dist.display()
        );
    }
    Ok(())
}

fn hashes(dist: &Path) -> Result<OptionalHashes> {
    let hash = |name: String| {
        let path = dist.join(&name);
        Ok((name, path.is_file().then(|| digest::sha256_file(&path)).transpose()?))
    };
    let usual = METADATA_FILES.iter().chain([&NOTES_FILE]).map(ToString::to_string);
    usual.chain(metadata_in(dist)?).map(hash).collect()
}
