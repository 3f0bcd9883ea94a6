//! Finds or creates our draft, fills it, makes it public, and deletes our duplicate drafts.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};

use super::{Publisher, is_installable, notes};
use crate::formats::is_metadata_of;
use crate::github::{Release, ReleaseFields};
use crate::host::console;
use crate::host::retry::Kind;

/// A run's artifacts are kept for this long. After that, no re-run can finish the run's draft.
const LIFE_OF_A_DRAFT: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Publisher<'_> {
    /// Where the tag is to be created. `None` is the default branch.
    fn commit_to_tag(&self) -> Result<Option<String>> {
        let Self { github, repository, dist } = self;
        // An existing tag stays where it is, and naming a commit may need the `workflows` permission.
        if github.has_tag(repository, dist.tag())? {
            return Ok(None);
        }
        // It may be a merge that was made on the build machine, or the hash of a package.
        let commit = &dist.manifest.source_commit;
        let is_hash = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash && github.commit(repository, commit)?.is_some() {
            return Ok(Some(commit.clone()));
        }
        console::note(format!(
            "{repository} lacks the source's commit; tagging its default branch"
        ));
        Ok(None)
    }

    /// Returns a draft that holds the folder's files, and no others of ours.
    pub(super) fn fill_draft(&self) -> Result<Release> {
        let draft = match self.find_draft()? {
            Some(draft) => {
                console::note(format!("resuming the draft of {}", draft.tag));
                draft
            }
            None => self.create_draft()?,
        };
        let unmarked = self.unmarked_notes(&draft)?;
        self.edit_body(&draft, |body| self.draft_body(body, &unmarked))?;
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

    /// Our draft, once GitHub lists it, since later jobs find the draft only in that listing.
    pub(super) fn listed_draft(&self) -> Result<Release> {
        if let Some(draft) = self.find_draft()? {
            return Ok(draft);
        }
        let created = self.create_draft()?;
        self.github.retry(format!("find the new draft of {}", created.tag), || {
            let unlisted = || Kind::Temporary.because("GitHub does not list the draft");
            self.find_draft()?.ok_or_else(unlisted)
        })
    }

    /// Every draft of this release's tag, whoever made the draft.
    pub(super) fn drafts_of_tag(&self) -> Result<Vec<Release>> {
        let mut drafts = self.github.recent_releases(self.repository)?;
        drafts.retain(|release| release.draft && release.tag == self.dist.tag());
        Ok(drafts)
    }

    /// The fullest of our drafts that can be resumed.
    fn find_draft(&self) -> Result<Option<Release>> {
        let mut drafts = self.drafts_of_tag()?;
        drafts.sort_by_key(|draft| (Reverse(draft.assets.len()), draft.id));
        for draft in drafts {
            let unmarked = self.unmarked_notes(&draft)?;
            if notes::is_our_draft(draft.body(), &unmarked) && self.can_resume(&draft)? {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    fn create_draft(&self) -> Result<Release> {
        let Self { github, repository, dist } = self;
        let tag = dist.tag();
        let fields = ReleaseFields {
            name: Some(tag),
            body: Some(self.draft_body("", &[])),
            draft: Some(true),
            ..ReleaseFields::of(tag)
        };
        let mut has_tried = false;
        github.retry(format!("create a draft of {tag} in {repository}"), || {
            // The last try may have made a draft, which can take a moment to be listed.
            if has_tried {
                github.policy.wait(github.policy.first_wait * 8)?;
                if let Some(draft) = self.find_draft()? {
                    return Ok(draft);
                }
            }
            has_tried = true;
            github.create_release(repository, &fields)
        })
    }

    fn draft_body(&self, body: &str, unmarked: &[String]) -> String {
        let files = self.dist.files.iter().map(|file| (&*file.name, &*file.sha256));
        notes::with_uploads(&notes::update(body, &self.dist.notes, unmarked), files)
    }

    /// What a person has added to our draft is released with it. That cannot be if their file has
    /// the name of one of ours, or if an installer could pick it although it was never gated.
    fn can_resume(&self, draft: &Release) -> Result<bool> {
        let is_in_the_way = |name: &str| {
            is_installable(&self.dist.project, name)
                || is_metadata_of(&self.dist.project, name)
                || self.dist.file(name).is_some()
        };
        // An unfinished upload may be that of another leg's job.
        let foreign = self.foreign_assets(draft)?;
        Ok(!foreign.iter().any(|asset| asset.is_uploaded() && is_in_the_way(&asset.name)))
    }

    /// `chosen_target` is where a new tag is created, if not at the source's commit.
    pub(super) fn make_public(
        &self,
        draft: &Release,
        chosen_target: Option<&str>,
        is_latest: bool,
    ) -> Result<Release> {
        let commit = if chosen_target.is_some() { None } else { self.commit_to_tag()? };
        let Self { github, repository, .. } = self;
        github.retry(format!("publish the finished draft of {}", draft.tag), || {
            let mut release = github.reread(repository, draft)?;
            if release.draft {
                let fields = ReleaseFields {
                    body: Some(notes::without_uploads(release.body())),
                    target_commitish: chosen_target.or(commit.as_deref()),
                    requires_target: chosen_target.is_some(),
                    draft: Some(false),
                    prerelease: self.dist.manifest.prerelease.then_some(true),
                    make_latest: Some(is_latest.to_string()),
                    ..ReleaseFields::of(&draft.tag)
                };
                release = github.edit_release(repository, draft, &fields)?;
            }
            ensure!(!release.draft, "GitHub took the request, but it is still a draft; run again");
            Ok(release)
        })
    }

    /// Once a tag is published, its other drafts can never be, and nor can the draft of a run that
    /// failed long ago. Those that no person touched go.
    pub(super) fn delete_leftover_drafts(&self) -> Result<()> {
        let Self { github, repository, dist } = self;
        let is_abandoned = |draft: &Release| {
            let age = draft.last_change().map(|time| Timestamp::now().duration_since(time));
            notes::has_our_notes(draft.body()) && age > Some(LIFE_OF_A_DRAFT)
        };
        let mut drafts = github.recent_releases(repository)?;
        drafts.retain(|draft| draft.draft && (draft.tag == dist.tag() || is_abandoned(draft)));
        for listed in drafts {
            let tag = listed.tag.as_str();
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
            } else if tag == dist.tag() {
                console::warning(format!(
                    "another draft of {tag} may hold a person's work, so it stays; move what you \
                     need to the release, and delete {}",
                    draft.page_url
                ));
            }
        }
        Ok(())
    }
}
