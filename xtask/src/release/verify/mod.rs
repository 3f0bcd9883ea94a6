//! Checks a published release as a user would get it: downloads, hashes, the gate and Studio's picks.
//!
//! It needs nothing from the publisher, so it also serves for releases that this tool did not make.

mod asset;
mod claims;
mod picks;
mod report;

use anyhow::{Context, Result};
use globset::GlobMatcher;

use self::claims::Claims;
pub use self::report::{AssetReport, Pick, ReleaseReport};
use crate::formats::pending;
use crate::github::{Asset, GitHub, Release};
use crate::model::Repository;
use crate::usage_error;

/// Verifies the release with this tag, or else the latest. Whatever is wrong with it is in the
/// report; an error means that it could not be examined.
pub fn release(
    github: &GitHub,
    repository: &Repository,
    tag: Option<&str>,
    only: Option<&GlobMatcher>,
) -> Result<ReleaseReport> {
    let release = find(github, repository, tag)?;
    let mut problems = Vec::new();
    let claims = Claims::read(github, &release, &mut problems);
    let (chosen, skipped): (Vec<&Asset>, Vec<&Asset>) = release.assets.iter().partition(|asset| {
        !pending::is_file_name(&asset.name)
            && !claims.is_foreign(&asset.name)
            && only.is_none_or(|glob| glob.is_match(&asset.name))
    });
    if let Some(glob) = only.map(GlobMatcher::glob)
        && chosen.is_empty()
    {
        let names: String = skipped.iter().map(|asset| format!("\n  {}", asset.name)).collect();
        return Err(usage_error!(
            "--only {glob} matches none of the assets of {}:{names}",
            release.tag
        ));
    }
    let assets = chosen.iter().map(|asset| asset::verify(github, &release, &claims, asset));
    let assets = assets.collect::<Result<Vec<_>>>()?;
    let promises = assets.iter().filter_map(AssetReport::promise);
    let mut projects = Vec::from_iter(promises.map(|promise| &promise.project));
    projects.extend(claims.project());
    let mut picks = Vec::new();
    if projects.is_empty() || projects.iter().any(|project| project.studio) {
        picks = picks::replay(&release, &assets);
        problems.extend(picks::problems(&picks));
        problems.extend(picks::split_targets(&assets));
    }
    Ok(ReleaseReport {
        repository: repository.clone(),
        skipped: skipped.iter().map(|asset| asset.name.clone()).collect(),
        tag: release.tag,
        problems,
        assets,
        picks,
    })
}

fn find(github: &GitHub, repository: &Repository, tag: Option<&str>) -> Result<Release> {
    let release = match tag {
        Some(tag) => github.published_release(repository, tag)?,
        None => github.latest_release(repository)?,
    };
    release.with_context(|| {
        let tagged = tag.map(|tag| format!(" tagged {tag}")).unwrap_or_default();
        format!(
            "{repository} has no published release{tagged}; check the names, and set GITHUB_TOKEN \
             if the repository is private"
        )
    })
}
