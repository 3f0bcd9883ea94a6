//! Uploads and deletes a release's assets, and checks each upload.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};

use super::comparison::AssetDifference;
use super::{LocalFile, Publisher, addition};
use crate::github::{Asset, Failure, Refusal, Release};
use crate::host::console::{self, Progress, Unit};
use crate::host::parallel;
use crate::release::published::Published;

const UPLOADS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();
/// One round fixes every difference, unless something else is changing the release too.
const MOST_ROUNDS: u32 = 3;

pub struct Uploader<'a> {
    pub destination: Publisher<'a>,
    /// As it was when this run decided what to do with it.
    pub release: &'a Release,
}

impl Uploader<'_> {
    /// Succeeds only on a fresh listing that has exactly `files`, whatever the uploads were answered.
    /// Assets whose names are not `in_scope` are left alone.
    pub fn make_match(&self, files: &[LocalFile], in_scope: impl Fn(&str) -> bool) -> Result<()> {
        let mut rounds = 0;
        loop {
            let assets = self.assets()?;
            let mut differences = self.destination.comparison.differences(files, &assets)?;
            differences.retain(|difference| in_scope(difference.name()));
            match differences.first() {
                None => return Ok(()),
                Some(difference) if rounds == MOST_ROUNDS => {
                    bail!("{difference} after {rounds} rounds; is another run using this release?")
                }
                Some(_) => self.mend(&differences)?,
            }
            rounds += 1;
        }
    }

    fn assets(&self) -> Result<Vec<Asset>> {
        self.reread()?;
        self.destination.github.assets(self.destination.repository, self.release)
    }

    /// Fails if a draft has gone public, since it must then be left alone.
    fn reread(&self) -> Result<Release> {
        let now = self.destination.github.reread(self.destination.repository, self.release)?;
        ensure!(
            now.draft || !self.release.draft,
            "{} was published meanwhile by someone else; run again to compare it with this folder",
            now.tag
        );
        Ok(now)
    }

    fn mend(&self, differences: &[AssetDifference]) -> Result<()> {
        let mut files: Vec<_> =
            differences.iter().filter_map(AssetDifference::file_to_upload).collect();
        files.iter().try_for_each(|file| file.local_path().map(drop))?;
        differences.iter().try_for_each(|difference| self.clear(difference))?;
        // The largest takes longest, so it must not start last.
        files.sort_by_key(|file| Reverse(file.size));
        self.upload_all(&files)
    }

    /// Looks at the release again first, because another run may have changed it.
    fn clear(&self, difference: &AssetDifference) -> Result<()> {
        let Some(asset) = difference.asset_to_delete() else { return Ok(()) };
        let (Publisher { github, repository, .. }, now) = (self.destination, self.reread()?);
        if now.draft {
            console::note(format!("{difference}; deleting it from the draft"));
        } else {
            ensure!(
                addition::may_delete(&Published::read(github, now)?, asset),
                "{difference}, and a published bundle is never altered; run `assemble` again"
            );
        }
        github.delete_asset(repository, asset)
    }

    fn upload_all(&self, files: &[&LocalFile]) -> Result<()> {
        let total = files.iter().map(|file| file.size).sum();
        let progress = Arc::new(Progress::new("uploading", total, Unit::Bytes));
        let first_error = OnceLock::new();
        let upload = |file: &&LocalFile| match self.upload(file, &progress) {
            Ok(()) => console::note(format!("uploaded {}", file.name)),
            Err(error) => {
                // The others stop at once, and their errors would only hide this one.
                first_error.get_or_init(|| error);
                self.destination.github.abandon();
            }
        };
        parallel::map(UPLOADS_AT_ONCE, files.iter(), upload, |done| done.for_each(drop));
        first_error.into_inner().map_or(Ok(()), Err)
    }

    fn upload(&self, file: &LocalFile, progress: &Arc<Progress>) -> Result<()> {
        let mut has_tried = false;
        self.destination.github.retry(format!("upload {}", file.name), || {
            // The last try may have succeeded although its reply was lost, or left a partial file.
            if has_tried {
                match self.destination.comparison.difference(file, &self.assets()?)? {
                    Some(difference) => self.clear(&difference)?,
                    None => return Ok(()),
                }
            }
            has_tried = true;
            self.send(file, progress)
        })
    }

    fn send(&self, file: &LocalFile, progress: &Arc<Progress>) -> Result<()> {
        let asset = match self.destination.github.upload(self.release, file.local_path()?, progress)
        {
            Err(error) if error.downcast_ref().is_some_and(Refusal::is_mendable_upload) => {
                return Err(Failure::Unclear(error.to_string()).into());
            }
            outcome => outcome?,
        };
        ensure!(asset.name == file.name, "GitHub renamed it to {}; use a plainer name", asset.name);
        match self.destination.comparison.flaw(file, &asset)? {
            Some(flaw) => Err(Failure::Unclear(format!("what arrived {flaw}")).into()),
            None => Ok(()),
        }
    }
}
