//! Releases, their assets, and the tags and commits that they point at.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use reqwest::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

use super::requests::{encoded, if_found, route};
use super::{GitHub, Refusal};
use crate::formats::metadata_kind;
use crate::host::console;
use crate::model::Repository;

/// A listing holds every asset of every release, and GitHub times out on a large page of those.
const RELEASES_PER_PAGE: usize = 20;
const MOST_LISTED_RELEASES: usize = 60;

#[derive(Clone, Debug, Deserialize)]
pub struct Release {
    pub id: u64,
    #[serde(rename = "tag_name")]
    pub tag: String,
    #[serde(rename = "name")]
    pub title: Option<String>,
    body: Option<String>,
    pub draft: bool,
    #[serde(default)]
    pub prerelease: bool,
    /// Its assets can never change.
    #[serde(default)]
    pub immutable: bool,
    pub published_at: Option<Timestamp>,
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    /// What a user is shown. [`GitHub::assets`] also lists unfinished uploads.
    #[serde(default)]
    pub assets: Vec<Asset>,
    #[serde(rename = "html_url", default)]
    pub page_url: String,
    #[serde(default)]
    pub(super) upload_url: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub size: u64,
    /// GitHub has none for older assets, and may have none for a new one.
    #[serde(rename = "digest", default, deserialize_with = "sha256_of_digest")]
    pub sha256: Option<String>,
    #[serde(rename = "browser_download_url")]
    pub download_url: String,
    #[serde(rename = "url", default)]
    pub(super) api_url: String,
    state: String,
    label: Option<String>,
    updated_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct RepositoryFacts {
    default_branch: String,
}

#[derive(Deserialize)]
pub(super) struct Commit {
    pub sha: String,
}

/// What is stated when a release is created or edited. An edit keeps what it leaves out.
#[derive(Clone, Default, Serialize)]
pub struct ReleaseFields<'a> {
    /// GitHub is reported to strip the tag from a release if an edit leaves it out.
    pub tag_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// Where the tag is to be created. Without it, that is the default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_commitish: Option<&'a str>,
    /// Whether the default branch may not take the target's place.
    #[serde(skip)]
    pub requires_target: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prerelease: Option<bool>,
    /// "true" or "false". Every edit must state it, since GitHub's default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub make_latest: Option<String>,
}

impl<'a> ReleaseFields<'a> {
    pub fn of(tag_name: &'a str) -> Self {
        Self { tag_name, ..Self::default() }
    }
}

impl Release {
    pub fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn asset(&self, name: &str) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.name == name)
    }

    pub fn uploaded(&self, name: &str) -> Option<&Asset> {
        self.asset(name).filter(|asset| asset.is_uploaded())
    }

    /// The finished upload of one of the metadata files, under any project's name for it.
    pub fn metadata(&self, kind: &str) -> Option<&Asset> {
        let mut uploaded = self.assets.iter().filter(|asset| asset.is_uploaded());
        uploaded.find(|asset| metadata_kind(&asset.name) == Some(kind))
    }

    pub fn last_change(&self) -> Option<Timestamp> {
        let uploads = self.assets.iter().map(|asset| asset.updated_at);
        uploads.chain([self.created_at, self.updated_at]).max().flatten()
    }
}

impl Asset {
    /// A failed upload can leave a `starter`, which holds the name and has no content.
    pub fn is_uploaded(&self) -> bool {
        self.state == "uploaded"
    }

    /// We give each upload its own name as its label. The page then looks the same, and even an
    /// upload that arrived damaged can be told from a person's file.
    pub fn has_our_label(&self) -> bool {
        self.label.as_ref() == Some(&self.name)
    }
}

impl GitHub {
    /// A draft does not count.
    pub fn published_release(&self, repository: &Repository, tag: &str) -> Result<Option<Release>> {
        let route = route(repository, format!("releases/tags/{}", encoded(tag)));
        let release = if_found(self.get(&format!("look for {tag} in {repository}"), &route))?;
        Ok(release.filter(|release: &Release| !release.draft))
    }

    pub fn latest_release(&self, repository: &Repository) -> Result<Option<Release>> {
        let action = format!("look for the latest release of {repository}");
        if_found(self.get(&action, &route(repository, "releases/latest")))
    }

    /// The first releases that GitHub lists, which are the newest. Drafts are among them, for a
    /// token that may push, and several drafts can share a tag.
    pub fn recent_releases(&self, repository: &Repository) -> Result<Vec<Release>> {
        let action = format!("list the releases of {repository}");
        let route = route(repository, "releases");
        self.list_first(&action, &route, RELEASES_PER_PAGE, MOST_LISTED_RELEASES)
    }

    /// The release as it is now.
    pub fn reread(&self, repository: &Repository, release: &Release) -> Result<Release> {
        self.get(&format!("read the release {}", release.tag), &release_route(repository, release))
    }

    pub fn assets(&self, repository: &Repository, release: &Release) -> Result<Vec<Asset>> {
        let route = release_route(repository, release) + "/assets";
        self.list(&format!("list the assets of {}", release.tag), &route)
    }

    /// Sent once, as a repeat could make a second draft.
    pub fn create_release(
        &self,
        repository: &Repository,
        fields: &ReleaseFields,
    ) -> Result<Release> {
        let request = self.octocrab.post(route(repository, "releases"), Some(fields));
        self.send_metadata(request).map_err(|error| explain_denial(error, fields))
    }

    /// Sent once, as a repeat could undo what a person or another run has done meanwhile.
    ///
    /// GitHub refuses `GITHUB_TOKEN` any edit of a release whose target has other workflow files
    /// than the default branch. That branch then becomes the target. An existing tag never moves.
    pub fn edit_release(
        &self,
        repository: &Repository,
        release: &Release,
        fields: &ReleaseFields,
    ) -> Result<Release> {
        let route = release_route(repository, release);
        let edit = |fields| self.send_metadata(self.octocrab.patch(&route, Some(fields)));
        match edit(fields) {
            Err(error) if is_denial(&error) && !fields.requires_target => {}
            outcome => return outcome.map_err(|error| explain_denial(error, fields)),
        }
        let action = format!("find the default branch of {repository}");
        let facts: RepositoryFacts = self.get(&action, &format!("/repos/{repository}"))?;
        let branch = facts.default_branch;
        let on_branch = ReleaseFields { target_commitish: Some(&branch), ..fields.clone() };
        let edited = edit(&on_branch).map_err(|error| explain_denial(error, fields))?;
        if let Some(commit) = fields.target_commitish {
            console::warning(format!(
                "GitHub refused to tag {commit}, whose workflow files differ from those of \
                 {branch}, so the tag is on {branch}; the manifest names the source's commit"
            ));
        }
        Ok(edited)
    }

    pub fn rename_asset(&self, repository: &Repository, asset: &Asset, name: &str) -> Result<()> {
        let route = route(repository, format!("releases/assets/{}", asset.id));
        let fields = serde_json::json!({ "name": name, "label": name });
        let rename = || self.send_metadata(self.octocrab.patch(&route, Some(&fields)));
        self.retry(format!("rename {} to {name}", asset.name), rename).map(drop::<IgnoredAny>)
    }

    pub fn delete_draft(&self, repository: &Repository, draft: &Release) -> Result<()> {
        self.delete(&format!("delete a draft of {}", draft.tag), &release_route(repository, draft))
    }

    pub fn delete_asset(&self, repository: &Repository, asset: &Asset) -> Result<()> {
        let route = route(repository, format!("releases/assets/{}", asset.id));
        self.delete(&format!("delete {}", asset.name), &route)
    }

    pub fn has_tag(&self, repository: &Repository, tag: &str) -> Result<bool> {
        let route = route(repository, format!("git/ref/tags/{}", encoded(tag)));
        let action = format!("look for the tag {tag} in {repository}");
        Ok(self.find::<IgnoredAny>(&action, &route)?.is_some())
    }

    /// The full hash of the commit that a hash, tag or branch names.
    pub fn commit(&self, repository: &Repository, reference: &str) -> Result<Option<String>> {
        let route = route(repository, format!("commits/{}", encoded(reference)));
        let action = format!("look for the commit {reference} in {repository}");
        Ok(self.find::<Commit>(&action, &route)?.map(|commit| commit.sha))
    }

    fn find<T: DeserializeOwned>(&self, action: &str, route: &str) -> Result<Option<T>> {
        // An unknown commit gives 422, and anything in a repository without commits gives 409.
        let absent =
            [StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY, StatusCode::CONFLICT];
        match self.get(action, route) {
            Err(error) if Refusal::among(&error, &absent).is_some() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// Whether the token lacks a permission. An archived repository is refused with 403 too.
fn is_denial(error: &anyhow::Error) -> bool {
    Refusal::among(error, &[StatusCode::FORBIDDEN, StatusCode::NOT_FOUND]).is_some_and(|refusal| {
        refusal.status == StatusCode::NOT_FOUND || refusal.message.contains("not accessible")
    })
}

/// GitHub gives the same unhelpful answers for two different missing permissions.
fn explain_denial(error: anyhow::Error, fields: &ReleaseFields) -> anyhow::Error {
    match fields.target_commitish {
        _ if !is_denial(&error) => error,
        Some(target) if fields.requires_target => anyhow!(
            "{error}. The likely cause is that .github/workflows differs between {target} and the \
             default branch. Leave out --target, or use a token with the `workflows` permission"
        ),
        _ => anyhow!("{error}. The token needs `contents: write` for this repository"),
    }
}

fn release_route(repository: &Repository, release: &Release) -> String {
    route(repository, format!("releases/{}", release.id))
}

fn sha256_of_digest<'de, D: Deserializer<'de>>(digest: D) -> Result<Option<String>, D::Error> {
    let digest = Option::<String>::deserialize(digest)?;
    Ok(digest.and_then(|digest| Some(digest.strip_prefix("sha256:")?.to_lowercase())))
}
