//! Compares a release's assets with local files, uploads what is missing, and checks each upload.

use std::cmp::Reverse;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};

use super::{LocalFile, MOST_ROUNDS, Publisher};
use crate::formats::pending;
use crate::github::{Asset, Refusal, Release};
use crate::host::console::{self, Progress, Unit};
use crate::host::parallel;
use crate::host::partial::Scratch;
use crate::host::retry::Kind;

const UPLOADS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// A file of which the release has no true copy.
pub struct Difference<'a> {
    pub file: &'a LocalFile,
    /// What has the file's name on GitHub.
    pub asset: Option<&'a Asset>,
    flaw: String,
}

impl Publisher<'_> {
    /// The release as it is now. Fails if a draft has gone public, since it must then be left alone.
    pub(super) fn reread(&self, release: &Release) -> Result<Release> {
        let assets = self.github.assets(self.repository, release)?;
        let mut now = self.github.reread(self.repository, release)?;
        ensure!(
            now.draft || !release.draft,
            "{} was published meanwhile by someone else; run again to compare it with this folder",
            now.tag
        );
        now.assets = assets;
        Ok(now)
    }

    pub(super) fn differences<'a>(
        &self,
        files: impl IntoIterator<Item = &'a LocalFile>,
        release: &'a Release,
    ) -> Result<Vec<Difference<'a>>> {
        let mut differences = Vec::new();
        for file in files {
            // GitHub lets no two names differ only in case.
            let mut assets = release.assets.iter();
            let asset = assets.find(|asset| asset.name.eq_ignore_ascii_case(&file.name));
            let flaw = match asset {
                Some(asset) => self.flaw(file, asset)?,
                None => Some("is missing".to_owned()),
            };
            differences.extend(flaw.map(|flaw| Difference { file, asset, flaw }));
        }
        Ok(differences)
    }

    /// What keeps `asset` from being a copy of `file`, if anything.
    fn flaw(&self, file: &LocalFile, asset: &Asset) -> Result<Option<String>> {
        if !asset.is_uploaded() {
            return Ok(Some("is an unfinished upload".to_owned()));
        }
        if asset.size != file.size {
            return Ok(Some(format!("has {} bytes, not {}", asset.size, file.size)));
        }
        let sha256 = self.github.sha256(asset)?;
        Ok((sha256 != file.sha256).then(|| format!("has SHA-256 {sha256}, not {}", file.sha256)))
    }

    /// Succeeds only on a fresh listing that has all `files`, however the uploads were answered.
    /// Returns the release with that listing.
    pub(super) fn upload_missing(&self, release: &Release, files: &[LocalFile]) -> Result<Release> {
        let mut rounds = 0;
        loop {
            let now = self.reread(release)?;
            let mut differences = self.differences(files, &now)?;
            let Some(first) = differences.first() else { return Ok(now) };
            if rounds == MOST_ROUNDS {
                bail!("{first} after {rounds} rounds; is another run using this release?");
            }
            rounds += 1;
            // The largest takes longest, so it must not start last.
            differences.sort_by_key(|difference| Reverse(difference.file.size));
            let scratch = Scratch::new()?;
            let mut uploads = Vec::new();
            for difference in &differences {
                uploads.push((difference.file, self.local_copy(difference.file, scratch.path())?));
                self.free_name(release, difference)?;
            }
            self.upload_all(release, &uploads)?;
        }
    }

    /// A leg's job may have sent its bundle to our draft before a person published the tag.
    fn local_copy(&self, file: &LocalFile, folder: &Path) -> Result<PathBuf> {
        if let Some(path) = &file.path {
            return Ok(path.clone());
        }
        let path = folder.join(&file.name);
        for asset in self.drafts_of_tag()?.iter().flat_map(|draft| &draft.assets) {
            if self.flaw(file, asset)?.is_none()
                && self.github.download(asset, &path)? == file.sha256
            {
                return Ok(path);
            }
        }
        bail!("{} is no longer on GitHub as it was uploaded; build its leg again", file.name)
    }

    fn free_name(&self, release: &Release, difference: &Difference) -> Result<()> {
        let Some(asset) = difference.asset else { return Ok(()) };
        let now = self.reread(release)?;
        let is_released = !now.draft && asset.is_uploaded() && !pending::is_file_name(&asset.name);
        ensure!(!is_released, "{difference}, and another run has just released it; run again");
        ensure!(
            self.is_ours(&now, asset)?,
            "{difference}, and someone else put it there; run again"
        );
        console::note(format!("{difference}; replacing it"));
        self.github.delete_asset(self.repository, asset)
    }

    fn upload_all(&self, release: &Release, files: &[(&LocalFile, PathBuf)]) -> Result<()> {
        let total = files.iter().map(|(file, _)| file.size).sum();
        let progress = Arc::new(Progress::new("uploading", total, Unit::Bytes));
        let first_error = OnceLock::new();
        parallel::map(UPLOADS_AT_ONCE, files, |(file, path)| {
            match self.upload(release, file, path, &progress) {
                Ok(()) => console::note(format!("uploaded {}", file.name)),
                Err(error) => {
                    // The other uploads stop at once, and their errors would only hide this one.
                    first_error.get_or_init(|| error);
                    self.github.policy.abandon();
                }
            }
            Ok(())
        })?;
        first_error.into_inner().map_or(Ok(()), Err)
    }

    fn upload(
        &self,
        release: &Release,
        file: &LocalFile,
        path: &Path,
        progress: &Arc<Progress>,
    ) -> Result<()> {
        let mut has_tried = false;
        self.github.retry(format!("upload {}", file.name), || {
            // The last try may have succeeded although its reply was lost, or left a partial file.
            if has_tried {
                match self.differences([file], &self.reread(release)?)?.first() {
                    Some(difference) => self.free_name(release, difference)?,
                    None => return Ok(()),
                }
            }
            has_tried = true;
            let asset = match self.github.upload(release, &file.name, path, progress) {
                Err(error) if error.downcast_ref().is_some_and(Refusal::is_mendable_upload) => {
                    return Err(Kind::Temporary.because(error));
                }
                outcome => outcome?,
            };
            let name = &asset.name;
            ensure!(*name == file.name, "GitHub renamed it to {name}; use a plainer name");
            let Some(flaw) = self.flaw(file, &asset)? else { return Ok(()) };
            self.github.delete_asset(self.repository, &asset)?;
            Err(Kind::Temporary.because(format!("what arrived {flaw}")))
        })
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on GitHub {}", self.file.name, self.flaw)
    }
}
