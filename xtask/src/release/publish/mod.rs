//! Puts an assembled folder on GitHub: draft, upload, read back, and only then go public.
//!
//! No progress is recorded locally. Each step compares GitHub with the folder and mends the
//! difference, so a retry after a fault and a rerun after a kill are the same code.

mod addition;
mod assets;
mod comparison;
mod dist;
mod draft;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use self::assets::Uploader;
use self::comparison::Comparison;
pub use self::dist::{Dist, LocalFile};
use super::published::Published;
use crate::formats::Manifest;
use crate::github::{GitHub, Release};
use crate::host::console;
use crate::model::Repository;

pub enum Publication {
    Published(Release),
    /// It was public already, and now has what it lacked.
    Updated(Release),
    /// It was public already, with exactly these files.
    Unchanged(Release),
}

/// `target` is where a new tag is created, if not at the source's commit.
pub fn publish(
    github: &GitHub,
    repository: &Repository,
    dist: &Dist,
    target: Option<&str>,
) -> Result<Publication> {
    let destination = Publisher { github, repository, comparison: &Comparison::new(github) };
    let outcome = match github.published_release(repository, dist.tag())? {
        Some(release) => update(destination, dist, release)?,
        None => Publication::Published(create(destination, dist, target)?),
    };
    // The release is whole and public, so nothing from here on may fail the run.
    if let Err(error) = draft::delete_leftovers(destination, dist.tag()) {
        console::warning(format!("{error:#}; delete any draft of {} by hand", dist.tag()));
    }
    Ok(outcome)
}

#[derive(Clone, Copy)]
struct Publisher<'a> {
    github: &'a GitHub,
    repository: &'a Repository,
    comparison: &'a Comparison<'a>,
}

fn create(destination: Publisher, dist: &Dist, target: Option<&str>) -> Result<Release> {
    let Publisher { github, repository, comparison } = destination;
    let fields = draft::fields(destination, dist, target)?;
    let draft = draft::find_or_create(destination, &fields)?;
    let step = console::step(format!("Uploading to the draft of {}", draft.tag));
    Uploader { destination, release: &draft }.make_match(&dist.files, |_| true)?;
    drop(step);
    let is_latest = !is_older_than_latest(destination, &dist.manifest)?;
    let release = draft::make_public(destination, &draft, &fields, is_latest)?;
    // Another run may have changed the draft between the last listing and going public.
    let assets = github.assets(repository, &release)?;
    let differences = comparison.differences(&dist.files, &assets)?;
    let lines: String = differences.iter().map(|difference| format!("\n  {difference}")).collect();
    ensure!(
        differences.is_empty(),
        "{} is public, but its files changed at the last moment; use `set-latest` to send users \
         to an earlier release, and publish under a new tag{lines}",
        release.tag
    );
    Ok(release)
}

fn update(destination: Publisher, dist: &Dist, release: Release) -> Result<Publication> {
    let Publisher { github, repository, comparison } = destination;
    let assets = github.assets(repository, &release)?;
    let differences = comparison.differences(&dist.files, &assets)?;
    if differences.is_empty() {
        return Ok(Publication::Unchanged(release));
    }
    let published = Published::read(github, release)?;
    addition::require_possible(dist, &published, &differences)?;
    addition::add(destination, dist, &published)?;
    Ok(Publication::Updated(published.release))
}

/// Rerunning last week's job must not take users back to last week's release.
fn is_older_than_latest(
    Publisher { github, repository, .. }: Publisher,
    ours: &Manifest,
) -> Result<bool> {
    let Some(latest) = github.latest_release(repository)? else { return Ok(false) };
    let number = |tag: &str| ours.project().release_number(tag);
    let is_older = match number(ours.tag.as_str()).zip(number(&latest.tag)) {
        Some((ours, theirs)) if ours != theirs => ours < theirs,
        // A fork makes many releases from one upstream release, so the sources' dates decide.
        _ => {
            let date = |manifest: &Manifest| manifest.generated_at.parse::<Timestamp>().ok();
            let theirs = Manifest::of_latest_release(github, repository)?;
            date(ours)
                .zip(theirs.as_ref().and_then(date))
                .is_some_and(|(ours, theirs)| ours < theirs)
        }
    };
    if is_older {
        console::warning(format!(
            "{} is older than {}, which stays the latest release",
            ours.tag, latest.tag
        ));
    }
    Ok(is_older)
}
