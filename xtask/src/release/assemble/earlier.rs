//! Finds what a repository released before.

use anyhow::{Context, Result};

use crate::formats::Manifest;
use crate::github::GitHub;
use crate::host::console;
use crate::model::{Repository, Tag};
use crate::release::published::Published;

#[derive(Default)]
pub struct Earlier {
    /// The release to report losses against.
    pub previous: Option<Manifest>,
    /// The tag that is being assembled, if it is public already.
    pub published: Option<Published>,
}

impl Earlier {
    /// A failure is an error, because a feature that was lost since would go unseen.
    pub fn on_github(repository: &Repository, tag: Option<&Tag>) -> Result<Self> {
        let earlier = Self::read(&GitHub::from_env()?, repository, tag).context(
            "cannot compare with the last release; run again, or pass --previous with its manifest",
        )?;
        if earlier.previous.is_none() {
            console::note(format!("{repository} has no earlier manifest to compare with"));
        }
        Ok(earlier)
    }

    fn read(github: &GitHub, repository: &Repository, tag: Option<&Tag>) -> Result<Self> {
        let find = |tag: Option<&Tag>| match tag {
            Some(tag) => Published::find(github, repository, tag),
            None => Ok(None),
        };
        let published = find(tag)?;
        let previous = match published.as_ref().and_then(|release| release.manifest.as_ref()) {
            // The latest release may be this very one, or a newer one.
            Some(own) => {
                let compared = find(own.compared_with.as_ref())?;
                compared.and_then(|release| release.manifest).or(Some(own.clone()))
            }
            None => Manifest::of_latest_release(github, repository)?,
        };
        Ok(Self { previous, published })
    }
}
