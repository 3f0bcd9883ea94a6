//! Makes a draft's assets equal to the local files.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};

use super::comparison::{AssetDifference, Comparison};
use super::{Dist, LocalFile, Publisher};
use crate::github::{Asset, Failure, Refusal, Release};
use crate::host::console::{self, Progress, Unit};
use crate::host::parallel;

const UPLOADS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();
/// One round fixes every difference, unless something else is changing the draft too.
const MOST_ROUNDS: u32 = 3;

/// Succeeds only on a fresh listing that equals the folder, whatever the uploads were answered.
pub fn make_match(destination: Publisher, dist: &Dist, draft: &Release) -> Result<()> {
    let _step = console::step(format!("Uploading to the draft of {}", draft.tag));
    let comparison = Comparison::new(destination.github);
    let uploader = Uploader { destination, draft, comparison };
    let mut rounds = 0;
    loop {
        let assets = uploader.assets()?;
        let differences = uploader.comparison.differences(dist, &assets)?;
        match differences.first() {
            None => return Ok(()),
            Some(difference) if rounds == MOST_ROUNDS => {
                bail!("{difference} after {rounds} rounds; is another run using this draft?")
            }
            Some(_) => uploader.mend(&differences)?,
        }
        rounds += 1;
    }
}

struct Uploader<'a> {
    destination: Publisher<'a>,
    draft: &'a Release,
    comparison: Comparison<'a>,
}

impl Uploader<'_> {
    /// Every change follows from this listing, so a release that has gone public is left alone.
    fn assets(&self) -> Result<Vec<Asset>> {
        let Publisher { github, repository } = self.destination;
        ensure!(
            github.reread(repository, self.draft)?.draft,
            "{} was published meanwhile by someone else; run again to compare it with this folder",
            self.draft.tag
        );
        github.assets(repository, self.draft)
    }

    fn mend(&self, differences: &[AssetDifference]) -> Result<()> {
        differences.iter().try_for_each(|difference| self.clear(difference))?;
        let mut files: Vec<_> =
            differences.iter().filter_map(AssetDifference::file_to_upload).collect();
        // The largest takes longest, so it must not start last.
        files.sort_by_key(|file| Reverse(file.size));
        self.upload_all(&files)
    }

    fn clear(&self, difference: &AssetDifference) -> Result<()> {
        let Some(asset) = difference.asset_to_delete() else { return Ok(()) };
        console::note(format!("{difference}; deleting it from the draft"));
        self.destination.github.delete_asset(self.destination.repository, asset)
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
                match self.comparison.difference(file, &self.assets()?)? {
                    Some(difference) => self.clear(&difference)?,
                    None => return Ok(()),
                }
            }
            has_tried = true;
            self.send(file, progress)
        })
    }

    fn send(&self, file: &LocalFile, progress: &Arc<Progress>) -> Result<()> {
        let asset = match self.destination.github.upload(self.draft, &file.path, progress) {
            Err(error) if error.downcast_ref().is_some_and(Refusal::is_mendable_upload) => {
                return Err(Failure::Unclear(error.to_string()).into());
            }
            outcome => outcome?,
        };
        ensure!(asset.name == file.name, "GitHub renamed it to {}; use a plainer name", asset.name);
        match self.comparison.flaw(file, &asset)? {
            Some(flaw) => Err(Failure::Unclear(format!("what arrived {flaw}")).into()),
            None => Ok(()),
        }
    }
}
