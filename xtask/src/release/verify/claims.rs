//! What a release says about itself in its manifest and checksum files, where it has them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::asset::is_bundle;
use crate::formats::{
    CHECKSUMS_FILE, HASHES_FILE, MANIFEST_FILE, METADATA_FILES, Manifest, is_metadata_of,
    metadata_name,
};
use crate::github::{Asset, GitHub, Release};
use crate::host::files;
use crate::model::{Project, Promise};
use crate::release::publish::has_our_notes;
use crate::release::published::is_installable;

/// SHA-256 by asset name.
type Hashes = BTreeMap<String, String>;

#[derive(Default)]
pub struct Claims {
    manifest: Option<Manifest>,
    /// By the file that states them.
    hashes: BTreeMap<&'static str, Hashes>,
}

impl Claims {
    /// Adds to `problems` what cannot be read, and what contradicts the release's own listing.
    pub fn read(github: &GitHub, release: &Release, problems: &mut Vec<String>) -> Self {
        let mut claims = Self::default();
        for file in [MANIFEST_FILE, HASHES_FILE, CHECKSUMS_FILE] {
            let Some(asset) = claims.asset_of(release, file) else { continue };
            if let Err(error) = github.asset_text(asset).and_then(|text| claims.add(file, &text)) {
                problems.push(format!("cannot understand {file}: {error:#}"));
            }
        }
        for (file, hashes) in &claims.hashes {
            let absent = hashes.keys().filter(|name| release.asset(name).is_none());
            problems.extend(absent.map(|name| format!("{file} lists {name}, which is missing")));
        }
        if let Some(manifest) = &claims.manifest {
            problems.extend(contradictions(manifest, release));
            for (file, hashes) in &claims.hashes {
                let names = manifest.assets.iter().map(|asset| &asset.name);
                let lacking = names.filter(|name| !hashes.contains_key(*name));
                problems.extend(lacking.map(|name| format!("{file} lacks {name}")));
            }
        }
        for file in claims.expected_files(release) {
            if claims.asset_of(release, file).is_none() {
                let file = claims
                    .project()
                    .map_or((*file).to_owned(), |project| metadata_name(project, file));
                problems.push(format!("{file} is missing; run `assemble` and `publish` again"));
            }
        }
        claims
    }

    /// One of the metadata files. Its exact name is known once the manifest has named the project.
    fn asset_of<'a>(&self, release: &'a Release, file: &str) -> Option<&'a Asset> {
        match self.project() {
            Some(project) => release.uploaded(&metadata_name(project, file)),
            None => release.metadata(file),
        }
    }

    /// Another tool's release may have only some of our metadata files, or none.
    fn expected_files(&self, release: &Release) -> &'static [&'static str] {
        let mut bundles = self.manifest.iter().flat_map(|manifest| &manifest.assets);
        if bundles.any(|bundle| bundle.leg.is_some()) {
            return METADATA_FILES;
        }
        let has_metadata = release
            .assets
            .iter()
            .any(|asset| asset.name.contains("-prebuilt-") && asset.name.contains(".json"));
        if has_metadata || has_our_notes(release.body()) { &[MANIFEST_FILE] } else { &[] }
    }

    /// Each hash that is stated for an asset, with the file that states it.
    pub fn hashes_of(&self, name: &str) -> impl Iterator<Item = (&str, &String)> {
        self.hashes.iter().filter_map(move |(&file, hashes)| Some((file, hashes.get(name)?)))
    }

    /// Whether a file is a maintainer's own, beside our bundles, in a release that Studio never reads.
    pub fn is_foreign(&self, name: &str) -> bool {
        let is_unlisted = self.hashes_of(name).next().is_none();
        is_unlisted
            && self
                .project()
                .is_some_and(|project| !project.studio && !is_metadata_of(project, name))
    }

    pub fn project(&self) -> Option<&Project> {
        self.manifest.as_ref().map(Manifest::project)
    }

    pub fn promise_of(&self, name: &str) -> Option<Promise> {
        self.manifest.as_ref()?.assets.iter().find(|asset| asset.name == name)?.promise.clone()
    }

    fn add(&mut self, file: &'static str, text: &str) -> Result<()> {
        let hashes = match file {
            MANIFEST_FILE => {
                let manifest: &Manifest = self.manifest.insert(files::parse_json(text)?);
                manifest
                    .assets
                    .iter()
                    .map(|asset| (asset.name.clone(), asset.sha256.clone()))
                    .collect()
            }
            HASHES_FILE => files::parse_json(text)?,
            _ => checksums(text)?,
        };
        self.hashes.insert(file, hashes);
        Ok(())
    }
}

/// The output of `sha256sum`.
fn checksums(text: &str) -> Result<Hashes> {
    let entry = |line: &str| {
        let (hash, name) =
            line.split_once(' ').with_context(|| format!("{line:?} names no file"))?;
        Ok((name.trim_start_matches([' ', '*']).to_owned(), hash.to_owned()))
    };
    text.lines().filter(|line| !line.trim().is_empty()).map(entry).collect()
}

fn contradictions(manifest: &Manifest, release: &Release) -> Vec<String> {
    let mut problems = Vec::new();
    if manifest.tag.as_str() != release.tag {
        problems.push(format!("{MANIFEST_FILE} belongs to {}, not {}", manifest.tag, release.tag));
    }
    for asset in &release.assets {
        let Asset { name, size, .. } = asset;
        match manifest.assets.iter().find(|listed| listed.name == *name) {
            Some(listed) if listed.size != *size => problems
                .push(format!("{name} has {size} bytes, but {MANIFEST_FILE} says {}", listed.size)),
            None if manifest.project().studio
                && (is_installable(manifest.project(), name) || is_bundle(name)) =>
            {
                problems.push(format!(
                    "{name} is not in {MANIFEST_FILE}, yet an installer could pick it"
                ));
            }
            _ => {}
        }
    }
    problems
}
