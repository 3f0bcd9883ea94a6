//! What happens on GitHub before a release is assembled, so that `publish` has no bundle to send.

use anyhow::Result;

use super::{LocalFile, Publisher};
use crate::github::Release;

impl Publisher<'_> {
    /// The release that takes the bundles: the public one, or else our draft.
    pub fn open(&self) -> Result<Release> {
        let public = self.github.published_release(self.repository, self.dist.tag())?;
        public.map_or_else(|| self.listed_draft(), Ok)
    }

    /// GitHub does not say what a workflow's token may do, so this tries an edit.
    pub fn require_permission(&self) -> Result<()> {
        let release = self.open()?;
        self.github.retry(format!("edit the release {}", release.tag), || {
            let fields = self.unchanged_fields(&release)?;
            self.github.edit_release(self.repository, &release, &fields).map(drop)
        })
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
