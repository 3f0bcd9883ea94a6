//! Finds or creates the draft, makes it public, and deletes any duplicate drafts.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, ensure};
use reqwest::StatusCode;

use super::{Dist, Publisher};
use crate::github::{Refusal, Release, ReleaseFields};
use crate::host::console;

pub fn fields(destination: Publisher, dist: &Dist, target: Option<&str>) -> Result<ReleaseFields> {
    let target_commitish = match target {
        Some(target) => Some(target.to_owned()),
        None => source_commit_to_tag(destination, dist)?,
    };
    let (tag_name, name) = (dist.tag().to_owned(), dist.tag().to_owned());
    Ok(ReleaseFields { tag_name, name, body: dist.notes.clone(), target_commitish })
}

fn source_commit_to_tag(destination: Publisher, dist: &Dist) -> Result<Option<String>> {
    let Publisher { github, repository, .. } = destination;
    // An existing tag stays where it is, and naming a commit may need the `workflows` permission.
    if github.has_tag(repository, dist.tag())? {
        return Ok(None);
    }
    // It may be a merge that was made on the build machine, or the hash of a package.
    let commit = &dist.manifest.source_commit;
    let is_hash = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash && github.has_commit(repository, commit)? {
        return Ok(Some(commit.clone()));
    }
    console::note(format!("{repository} lacks the source's commit; tagging its default branch"));
    Ok(None)
}

pub fn find_or_create(destination: Publisher, fields: &ReleaseFields) -> Result<Release> {
    let Publisher { github, repository, .. } = destination;
    let mut may_exist_unlisted = false;
    github.retry(format!("create a draft of {} in {repository}", fields.tag_name), || {
        if may_exist_unlisted {
            github.wait_for_listings()?;
        }
        let drafts = drafts(destination, &fields.tag_name)?.into_iter();
        if let Some(draft) = drafts.max_by_key(|draft| (draft.assets.len(), Reverse(draft.id))) {
            console::note(format!("resuming the draft of {}", draft.tag));
            return Ok(draft);
        }
        may_exist_unlisted = true;
        github.create_draft(repository, fields).map_err(|error| explain_denial(error, fields))
    })
}

pub fn make_public(
    destination: Publisher,
    draft: &Release,
    fields: &ReleaseFields,
    is_latest: bool,
) -> Result<Release> {
    let Publisher { github, repository, .. } = destination;
    github.retry(format!("publish the finished draft of {}", draft.tag), || {
        let mut release = github.reread(repository, draft)?;
        if release.draft {
            let outcome = github.publish_draft(repository, draft, fields, is_latest);
            release = outcome.map_err(|error| explain_denial(error, fields))?;
        }
        ensure!(!release.draft, "GitHub took the request, but it is still a draft; run again");
        Ok(release)
    })
}

/// Once a tag is published, its other drafts can never be, so they are deleted.
pub fn delete_leftovers(destination: Publisher, tag: &str) -> Result<()> {
    let Publisher { github, repository, .. } = destination;
    for listed in drafts(destination, tag)? {
        // The listing may be behind, and still show the published release as a draft.
        if github.reread(repository, &listed)?.draft {
            console::note(format!("deleting a leftover draft of {tag}"));
            github.delete_draft(repository, &listed)?;
        }
    }
    Ok(())
}

fn drafts(Publisher { github, repository, .. }: Publisher, tag: &str) -> Result<Vec<Release>> {
    Ok(github.releases_tagged(repository, tag)?.into_iter().filter(|it| it.draft).collect())
}

/// GitHub gives the same unhelpful answers for two different missing permissions.
fn explain_denial(error: anyhow::Error, fields: &ReleaseFields) -> anyhow::Error {
    let denials = [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND];
    // This only chooses the advice to print. An archived repository is refused with 403 too.
    let is_about_permission = |refusal: &&Refusal| {
        refusal.status == StatusCode::NOT_FOUND || refusal.message.contains("not accessible")
    };
    let Some(refusal) = Refusal::among(&error, &denials).filter(is_about_permission) else {
        return error;
    };
    match &fields.target_commitish {
        Some(target) => anyhow!(
            "{refusal}. If the token has `contents: write`, the likely cause is that \
             .github/workflows differs between {target} and the default branch. Tagging such a \
             commit needs the `workflows` permission, which GITHUB_TOKEN can never have. Use a \
             personal or App token that has it, or pass --target with the default branch's name"
        ),
        None => anyhow!(
            "{refusal}. The token needs `contents: write`. If it has that, and the tag's commit \
             differs from the default branch in .github/workflows, it also needs the `workflows` \
             permission, which only a personal or App token can have"
        ),
    }
}
