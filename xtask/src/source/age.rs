//! Requires an upstream release to be some hours old, in case upstream withdraws it.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::Source;
use super::git::Git;
use super::remote::Remote;
use crate::config::SourceSettings;
use crate::github::GitHub;
use crate::model::{Repository, Tag};

pub struct BaseRelease {
    tag: Tag,
    /// The tag's own date, or its commit's if it has none.
    tagged_at: Timestamp,
    repository: Option<Repository>,
    min_age_hours: u32,
}

impl BaseRelease {
    pub fn read(git: &Git, tag: Tag, upstream: &Remote, settings: &SourceSettings) -> Result<Self> {
        let reference = format!("refs/tags/{tag}");
        let seconds = git.read(&["for-each-ref", "--format=%(creatordate:unix)", &reference])?;
        Ok(Self {
            tag,
            tagged_at: Timestamp::from_second(seconds.parse()?)?,
            repository: upstream.repository.clone(),
            min_age_hours: settings.min_age_hours,
        })
    }

    /// A commit can be far older than the release that is made of it, so GitHub is asked first.
    fn published_at(&self) -> Result<Timestamp> {
        let Some(repository) = &self.repository else { return Ok(self.tagged_at) };
        let release = (GitHub::from_env()?.published_release(repository, self.tag.as_str()))
            .with_context(|| format!("cannot tell when {repository} released {}", self.tag))?;
        Ok(release.and_then(|release| release.published_at).unwrap_or(self.tagged_at))
    }
}

impl Source {
    /// `hours` replaces the source's own setting. Only a named git source has an age.
    pub(crate) fn too_young(&self, hours: Option<u32>) -> Result<Option<String>> {
        let Some(base) = &self.base_release else { return Ok(None) };
        let hours = hours.unwrap_or(base.min_age_hours);
        if hours == 0 {
            return Ok(None);
        }
        let age = Timestamp::now().duration_since(base.published_at()?);
        Ok((age < SignedDuration::from_hours(hours.into())).then(|| {
            format!(
                "the base release {} is {:#} old, and must be {hours}h old; wait, set the source's \
                 `ref` to an older release, or pass --min-age-hours",
                base.tag,
                SignedDuration::from_mins(age.as_mins().max(0))
            )
        }))
    }
}
