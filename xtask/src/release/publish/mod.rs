//! Puts an assembled folder on GitHub: draft, upload, read back, and only then go public.
//!
//! No progress is recorded locally. Each step compares GitHub with the folder and mends the
//! difference, so a retry after a fault and a rerun after a kill are the same code.

mod addition;
mod assets;
mod dist;
mod draft;
mod early;
mod notes;
mod ownership;

use std::fmt::Display;

use anyhow::{Result, ensure};
use jiff::Timestamp;

pub use self::dist::{Dist, LocalFile};
pub(super) use self::notes::has_our_notes;
use super::published::is_installable;
use crate::formats::Manifest;
use crate::github::{GitHub, Release, ReleaseFields};
use crate::host::console;
use crate::model::Repository;

/// One round fixes every difference, unless another run is changing the release too.
const MOST_ROUNDS: u32 = 3;

pub enum Outcome {
    Published,
    /// It was public already, and now has what it lacked.
    Updated,
    /// It was public already, with these very files.
    Unchanged,
}

pub struct Publisher<'a> {
    pub github: &'a GitHub,
    pub repository: &'a Repository,
    pub dist: &'a Dist,
}

impl Publisher<'_> {
    /// `target` is where a new tag is created, if not at the source's commit.
    pub fn publish(&self, target: Option<String>) -> Result<(Release, Outcome)> {
        let tag = self.dist.tag();
        let published = match self.github.published_release(self.repository, tag)? {
            Some(release) if self.add_to(&release)? => (release, Outcome::Updated),
            Some(release) => (release, Outcome::Unchanged),
            None => (self.create(target)?, Outcome::Published),
        };
        // The release is whole and public, so nothing from here on may fail the run.
        if let Err(error) = self.delete_leftover_drafts() {
            console::warning(format!("{error:#}; delete any draft of {tag} by hand"));
        }
        Ok(published)
    }

    fn create(&self, target: Option<String>) -> Result<Release> {
        let draft = self.fill_draft()?;
        let is_latest = !self.dist.manifest.prerelease && !self.is_older_than_latest()?;
        let release = self.make_public(&draft, target.as_deref(), is_latest)?;
        // Another run may have changed the draft between the last listing and going public.
        let release = self.reread(&release)?;
        let differences = self.differences(&self.dist.files, &release)?;
        ensure!(
            differences.is_empty(),
            "{} is public, but its files changed at the last moment; use `set-latest` to send users \
             to an earlier release, and publish under a new tag{}",
            release.tag,
            indented(&differences)
        );
        Ok(release)
    }

    /// Rerunning last week's job must not take users back to last week's release.
    fn is_older_than_latest(&self) -> Result<bool> {
        let Self { github, repository, dist } = self;
        let number = |tag: &str| dist.project.release_number(tag);
        // A project's own tags count whoever released them. Any other tag without a manifest is
        // that of a workflow which a fork has inherited.
        let latest = if dist.project.plain_tag { github.latest_release(repository)? } else { None };
        let mut newer =
            latest.map(|latest| latest.tag).filter(|tag| number(tag) > number(dist.tag()));
        if newer.is_none()
            && let Some(theirs) = Manifest::of_latest_release(github, repository)?
        {
            let date = |manifest: &Manifest| manifest.generated_at.parse::<Timestamp>().ok();
            let is_older = match number(dist.tag()).zip(number(theirs.tag.as_str())) {
                Some((ours, theirs)) if ours != theirs => ours < theirs,
                // A fork makes many releases from one upstream release, so the sources' dates decide.
                _ => date(&dist.manifest)
                    .zip(date(&theirs))
                    .is_some_and(|(ours, theirs)| ours < theirs),
            };
            newer = is_older.then(|| theirs.tag.into());
        }
        if let Some(newer) = &newer {
            console::warning(format!(
                "{} is older than {newer}, which stays the latest release",
                dist.tag()
            ));
        }
        Ok(newer.is_some())
    }

    /// Each try reads the text just before it writes, since a person may be editing too.
    fn edit_body(&self, release: &Release, edit: impl Fn(&str) -> String) -> Result<()> {
        self.github.retry(format!("edit the notes of {}", release.tag), || {
            let unchanged = self.unchanged_fields(release)?;
            let now = self.reread(release)?;
            let body = edit(now.body());
            if body == now.body() {
                return Ok(());
            }
            let fields = ReleaseFields { body: Some(body), ..unchanged };
            self.github.edit_release(self.repository, release, &fields).map(drop)
        })
    }

    /// An edit that changes nothing. GitHub leaves `latest` where it is only if it is told to.
    fn unchanged_fields<'a>(&self, release: &'a Release) -> Result<ReleaseFields<'a>> {
        let latest = self.github.latest_release(self.repository)?;
        let is_latest = latest.is_some_and(|latest| latest.id == release.id);
        let make_latest = Some(is_latest.to_string());
        Ok(ReleaseFields { make_latest, ..ReleaseFields::of(&release.tag) })
    }
}

fn indented(lines: &[impl Display]) -> String {
    lines.iter().map(|line| format!("\n  {line}")).collect()
}
