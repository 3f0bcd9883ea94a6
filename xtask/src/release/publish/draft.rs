//! Finds or creates our draft, fills it, makes it public, and deletes our duplicate drafts.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, ensure};
use reqwest::StatusCode;

use super::{Publisher, is_installable, notes};
use crate::github::{Refusal, Release, ReleaseFields};
use crate::host::console;

impl Publisher<'_> {
    /// Where the tag is to be created. `None` is the default branch.
    pub(super) fn commit_to_tag(&self) -> Result<Option<String>> {
        let Self { github, repository, dist } = self;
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
        console::note(format!(
            "{repository} lacks the source's commit; tagging its default branch"
        ));
        Ok(None)
    }

    /// Returns a draft that holds the folder's files, and no others of ours.
    pub(super) fn fill_draft(&self, target: Option<&str>) -> Result<Release> {
        let draft = self.find_or_create_draft(target)?;
        let _step = console::step(format!("Uploading to the draft of {}", draft.tag));
        let draft = self.upload_missing(&draft, &self.dist.files)?;
        for asset in draft.assets.iter().filter(|asset| self.dist.file(&asset.name).is_none()) {
            if self.is_ours(&self.reread(&draft)?, asset)? {
                console::note(format!("deleting {}, which an earlier run uploaded", asset.name));
                self.github.delete_asset(self.repository, asset)?;
            }
        }
        Ok(draft)
    }

    fn find_or_create_draft(&self, target: Option<&str>) -> Result<Release> {
        let Self { github, repository, dist } = self;
        let tag = dist.tag();
        let draft_body = |body: &str, unmarked: &[String]| {
            let files = dist.files.iter().map(|file| (&*file.name, &*file.sha256));
            notes::with_uploads(&notes::update(body, &dist.notes, unmarked), files)
        };
        let mut may_exist_unlisted = false;
        github.retry(format!("create a draft of {tag} in {repository}"), || {
            if may_exist_unlisted {
                // A new draft can take a moment to be listed.
                github.policy.wait(github.policy.first_wait * 8)?;
            }
            for draft in self.drafts()? {
                let unmarked = self.unmarked_notes(&draft)?;
                if notes::is_our_draft(draft.body(), &unmarked) && self.can_resume(&draft)? {
                    console::note(format!("resuming the draft of {tag}"));
                    self.edit_body(&draft, target, |body| draft_body(body, &unmarked))?;
                    return Ok(draft);
                }
            }
            may_exist_unlisted = true;
            let fields = ReleaseFields {
                name: Some(tag),
                body: Some(draft_body("", &[])),
                target_commitish: target,
                draft: Some(true),
                ..ReleaseFields::of(tag)
            };
            github
                .create_release(repository, &fields)
                .map_err(|error| explain_denial(error, target))
        })
    }

    /// What a person has added to our draft is released with it. That cannot be if their file has
    /// the name of one of ours, or if an installer could pick it although it was never gated.
    fn can_resume(&self, draft: &Release) -> Result<bool> {
        let is_in_the_way = |name: &str| is_installable(name) || self.dist.file(name).is_some();
        Ok(!self.foreign_assets(draft)?.iter().any(|asset| is_in_the_way(&asset.name)))
    }

    pub(super) fn make_public(
        &self,
        draft: &Release,
        target: Option<&str>,
        is_latest: bool,
    ) -> Result<Release> {
        let Self { github, repository, .. } = self;
        github.retry(format!("publish the finished draft of {}", draft.tag), || {
            let mut release = github.reread(repository, draft)?;
            if release.draft {
                let fields = ReleaseFields {
                    body: Some(notes::without_uploads(release.body())),
                    target_commitish: target,
                    draft: Some(false),
                    make_latest: Some(is_latest.to_string()),
                    ..ReleaseFields::of(&draft.tag)
                };
                let outcome = github.edit_release(repository, draft, &fields);
                release = outcome.map_err(|error| explain_denial(error, target))?;
            }
            ensure!(!release.draft, "GitHub took the request, but it is still a draft; run again");
            Ok(release)
        })
    }

    /// Once a tag is published, its other drafts can never be. Those that no person touched go.
    pub(super) fn delete_leftover_drafts(&self) -> Result<()> {
        let Self { github, repository, dist } = self;
        let tag = dist.tag();
        for listed in self.drafts()? {
            // The listing may be behind, and still show the published release as a draft.
            if !github.reread(repository, &listed)?.draft {
                continue;
            }
            let draft = self.reread(&listed)?;
            let unmarked = self.unmarked_notes(&draft)?;
            if notes::is_our_draft(draft.body(), &unmarked)
                && notes::is_all_ours(draft.body(), &unmarked)
                && draft.title.as_deref() == Some(tag)
                && self.foreign_assets(&draft)?.is_empty()
            {
                console::note(format!("deleting a leftover draft of {tag}"));
                github.delete_draft(repository, &draft)?;
            } else {
                console::warning(format!(
                    "another draft of {tag} may hold a person's work, so it stays; move what you \
                     need to the release, and delete {}",
                    draft.page_url
                ));
            }
        }
        Ok(())
    }

    /// The fullest comes first.
    fn drafts(&self) -> Result<Vec<Release>> {
        let mut drafts = self.github.releases(self.repository)?;
        drafts.retain(|release| release.draft && release.tag == self.dist.tag());
        drafts.sort_by_key(|draft| (Reverse(draft.assets.len()), draft.id));
        Ok(drafts)
    }
}

/// GitHub gives the same unhelpful answers for two different missing permissions.
fn explain_denial(error: anyhow::Error, target: Option<&str>) -> anyhow::Error {
    let denials = [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND];
    // This only chooses the advice to print. An archived repository is refused with 403 too.
    let is_about_permission = |refusal: &&Refusal| {
        refusal.status == StatusCode::NOT_FOUND || refusal.message.contains("not accessible")
    };
    let Some(refusal) = Refusal::among(&error, &denials).filter(is_about_permission) else {
        return error;
    };
    match target {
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
