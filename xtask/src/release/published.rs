//! Reads the manifest of a release that is on GitHub.

use anyhow::{Context, Result};

use crate::formats::{MANIFEST_FILE, Manifest};
use crate::github::GitHub;
use crate::model::Repository;

impl Manifest {
    /// `None` if there is no release, or it has no manifest.
    pub fn of_latest_release(github: &GitHub, repository: &Repository) -> Result<Option<Self>> {
        let release = github.latest_release(repository)?;
        let Some(asset) = release.as_ref().and_then(|it| it.asset(MANIFEST_FILE)) else {
            return Ok(None);
        };
        serde_json::from_str(&github.asset_text(asset)?)
            .with_context(|| format!("cannot understand the {MANIFEST_FILE} of {repository}"))
    }
}
