//! Finds what a repository released before.

use anyhow::Result;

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
    /// A failure is only a warning, because `publish` looks at the release again before it changes it.
    pub fn on_github(repository: &Repository, tag: Option<&Tag>) -> Self {
        let earlier = Self::read(repository, tag);
        match &earlier {
            Ok(Self { previous: Some(_), .. }) => {}
            Ok(_) => console::note(format!("{repository} has no earlier manifest to compare with")),
            Err(error) => {
                console::warning(format!("not compared with the last release: {error:#}"))
            }
        }
        earlier.unwrap_or_default()
    }

    fn read(repository: &Repository, tag: Option<&Tag>) -> Result<Self> {
        let github = GitHub::from_env()?;
        let find = |tag: Option<&Tag>| {
            tag.map_or(Ok(None), |tag| Published::find(&github, repository, tag))
        };
        let published = find(tag)?;
        let previous = match published.as_ref().and_then(|it| it.manifest.as_ref()) {
            // The latest release may be this very one, or a newer one.
            Some(own) => {
                find(own.compared_with.as_ref())?.and_then(|it| it.manifest).or(Some(own.clone()))
            }
            None => Manifest::of_latest_release(&github, repository)?,
        };
        Ok(Self { previous, published })
    }
}
