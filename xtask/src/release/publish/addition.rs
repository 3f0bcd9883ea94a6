//! Adds the legs that a public release lacks, and brings its metadata up to date.
//!
//! Every new file is first uploaded under a pending name and verified, which changes nothing for
//! users. Only then do the files get their real names. The replaced files are deleted last.

use std::slice;

use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;

use super::assets::Difference;
use super::{MOST_ROUNDS, Publisher, indented, is_installable, notes};
use crate::formats::{MANIFEST_FILE, is_metadata_of, metadata_kind, pending};
use crate::github::{Refusal, Release};
use crate::host::console;
use crate::release::published::{self, Published};

impl Publisher<'_> {
    /// Returns whether there was anything to do.
    pub(super) fn add_to(&self, release: &Release) -> Result<bool> {
        let now = self.reread(release)?;
        let is_interrupted = now.assets.iter().any(|asset| pending::is_file_name(&asset.name));
        if !is_interrupted && self.differences(&self.dist.files, &now)?.is_empty() {
            return Ok(false);
        }
        let _step = console::step(format!("Adding to {}", release.tag));
        // The round after the last change confirms the result.
        for _ in 0..=MOST_ROUNDS {
            let now = self.require_addition(release)?;
            let differences = self.differences(&self.dist.files, &now)?;
            if differences.is_empty() {
                self.update_public_notes(&now)?;
                self.delete_pending(&now, |_| true)?;
                return Ok(true);
            }
            let files = Vec::from_iter(differences.iter().map(|found| found.file.as_pending()));
            let staged = self.upload_missing(release, &files)?;
            // Two runs must not both add bundles, as each one's manifest lacks the other's. After
            // this, another run has either lost its bundles, or we see them in the next check.
            self.delete_pending(&staged, |name| {
                let is_metadata = pending::metadata_kind(name).is_some();
                let is_own = files.iter().any(|file| file.name == name);
                !is_metadata && !is_own && !pending::is_announcement(name)
            })?;
            let now = self.require_addition(release)?;
            if self.differences(&files, &now)?.is_empty() {
                self.update_public_notes(&now)?;
                self.github.policy.uninterrupted(|| self.give_real_names(&now))?;
            }
        }
        bail!("another run keeps changing {}; run again when it has ended", release.tag)
    }

    /// Reads the release afresh, and fails unless the folder only adds to it.
    fn require_addition(&self, release: &Release) -> Result<Release> {
        let published = Published::read(self.github, self.reread(release)?)?;
        let release = &published.release;
        let ours = &self.dist.manifest;
        let tag = &ours.tag;
        let differences = self.differences(&self.dist.files, release)?;
        let is_bundle = |name: &str| published.bundles().iter().any(|bundle| bundle.name == name);
        // Without a manifest, nothing says whether another zip would compete with ours.
        let is_part_of_release = |name: &&String| {
            is_bundle(name)
                || is_metadata_of(&self.dist.project, name)
                || (published.manifest.is_none() && is_installable(&self.dist.project, name))
        };
        let names = release.assets.iter().map(|asset| &asset.name).filter(is_part_of_release);
        let left_out: Vec<String> = names
            .filter(|name| self.dist.file(name).is_none())
            .map(|name| format!("{name} is on GitHub only"))
            .collect();
        let has_news = published.manifest.as_ref().is_none_or(|theirs| {
            let is_further = ours.assets.len() > theirs.assets.len()
                || ours.absent != theirs.absent
                || published.is_interrupted()
                || differences.iter().all(|difference| difference.asset.is_none());
            theirs.source_commit == ours.source_commit && is_further
        });
        let alters_bundle = differences.iter().any(|difference| is_bundle(&difference.file.name));
        ensure!(
            has_news && !alters_bundle && left_out.is_empty(),
            "{tag} is published already with other files, and a published bundle is never altered; \
             publish under a new tag, or run `assemble --previous-release` now to add missing \
             legs{}{}",
            indented(&left_out),
            indented(&differences)
        );
        for asset in differences.iter().filter_map(|difference| difference.asset) {
            ensure!(
                self.is_ours(release, asset)?,
                "someone else has put a file named {} in {tag}, and the release needs that name; \
                 rename or delete the file on GitHub, and run again",
                asset.name
            );
        }
        if release.immutable {
            bail!(published::immutable_advice(tag, ours.upstream_tag.as_deref()));
        }
        Ok(published.release)
    }

    fn update_public_notes(&self, release: &Release) -> Result<()> {
        let unmarked = self.unmarked_notes(release)?;
        self.edit_body(release, |body| notes::update(body, &self.dist.notes, &unmarked))
    }

    /// The bundles come first and the manifest last, so that no list names a missing file.
    fn give_real_names(&self, release: &Release) -> Result<()> {
        let mut differences = self.differences(&self.dist.files, release)?;
        differences
            .sort_by_key(|difference| metadata_kind(&difference.file.name) == Some(MANIFEST_FILE));
        let overtaken = [StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY];
        for difference in &differences {
            match self.give_real_name(release, difference) {
                // The next round sees what the other run has done.
                Err(error) if Refusal::among(&error, &overtaken).is_some() => break,
                outcome => outcome.with_context(|| {
                    format!("{} may be incomplete until `publish` is run again", release.tag)
                })?,
            }
        }
        Ok(())
    }

    /// GitHub cannot replace a file in one step, so the name is free for the time of one request.
    fn give_real_name(&self, release: &Release, difference: &Difference) -> Result<()> {
        let Self { github, repository, .. } = self;
        let file = difference.file;
        let Some(new) = release.asset(&file.as_pending().name) else { return Ok(()) };
        match difference.asset {
            Some(old) if old.is_uploaded() => {
                let unique = format!("{}.{}", old.name, old.id);
                let aside = pending::file_name(&unique, &github.sha256(old)?);
                github.rename_asset(repository, old, &aside)?;
            }
            Some(unfinished) => github.delete_asset(repository, unfinished)?,
            None => {}
        }
        github.rename_asset(repository, new, &file.name).or_else(|error| {
            // The name must not stay free, and uploads may work while renaming does not.
            if difference.asset.is_some() && self.reread(release)?.asset(&file.name).is_none() {
                return self.upload_missing(release, slice::from_ref(file)).map(drop);
            }
            Err(error)
        })
    }

    fn delete_pending(&self, release: &Release, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        for asset in &release.assets {
            // An asset keeps its id when another run gives it its real name, so look once more.
            if pending::is_file_name(&asset.name)
                && is_chosen(&asset.name)
                && self.reread(release)?.asset(&asset.name).is_some_and(|now| now.id == asset.id)
            {
                self.github.delete_asset(self.repository, asset)?;
            }
        }
        Ok(())
    }
}
