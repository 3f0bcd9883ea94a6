//! What happens on GitHub before a release is assembled, so that `publish` has no bundle to send.

use anyhow::{Result, ensure};

use super::{LocalFile, Publisher, notes};
use crate::github::Release;

impl Publisher<'_> {
    /// The release that takes the bundles: the public one, or else our draft.
    pub fn open(&self) -> Result<Release> {
        let public = self.github.published_release(self.repository, self.dist.tag())?;
        public.map_or_else(|| self.listed_draft(), Ok)
    }

    /// GitHub does not say what a workflow's token may do, so this tries an edit.
    pub fn require_permission(&self) -> Result<()> {
        self.require_no_maintainers_draft()?;
        let release = self.open()?;
        self.github.retry(format!("edit the release {}", release.tag), || {
            let fields = self.unchanged_fields(&release)?;
            self.github.edit_release(self.repository, &release, &fields).map(drop)
        })
    }

    /// A project's own tag is its maintainer's to publish, and our release would block their draft.
    fn require_no_maintainers_draft(&self) -> Result<()> {
        if !self.dist.project.plain_tag {
            return Ok(());
        }
        for draft in self.drafts_of_tag()? {
            ensure!(
                notes::has_our_notes(draft.body()),
                "a maintainer is drafting {}; publish that draft, and the bundles will join it",
                draft.tag
            );
        }
        Ok(())
    }

    /// In a public release, the files wait under pending names until `publish` has their manifest.
    pub fn send_ahead(&self, release: &Release) -> Result<()> {
        let mut files = self.dist.files.clone();
        if !release.draft {
            files.retain(|file| release.uploaded(&file.name).is_none());
            files = files.iter().map(LocalFile::as_pending).collect();
        }
        self.upload_missing(release, &files).map(drop)
    }
}
