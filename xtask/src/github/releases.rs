//! Releases, their assets, and the tags and commits that they point at.

use anyhow::Result;
use jiff::Timestamp;
use reqwest::StatusCode;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::requests::{encoded, if_found, route};
use super::{GitHub, Refusal};
use crate::model::Repository;

#[derive(Clone, Debug, Deserialize)]
pub struct Release {
    pub id: u64,
    #[serde(rename = "tag_name")]
    pub tag: String,
    pub draft: bool,
    /// Its assets can never change.
    #[serde(default)]
    pub immutable: bool,
    pub published_at: Option<Timestamp>,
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
}

/// What is stated both when a draft is created and when it is published.
#[derive(Serialize)]
pub struct ReleaseFields {
    pub tag_name: String,
    pub name: String,
    pub body: String,
    /// Where the tag is to be created. Without it, that is the default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_commitish: Option<String>,
}

#[derive(Serialize)]
struct ReleaseRequest<'a> {
    #[serde(flatten)]
    fields: &'a ReleaseFields,
    draft: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    make_latest: Option<&'static str>,
}

#[derive(Serialize)]
struct ReleaseEdit<'a> {
    /// GitHub is reported to strip the tag from a release if an edit leaves it out.
    tag_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<&'a str>,
    make_latest: String,
}

impl Release {
    pub fn asset(&self, name: &str) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.name == name)
    }
}

impl Asset {
    /// A failed upload can leave a `starter`, which holds the name and has no content.
    pub fn is_uploaded(&self) -> bool {
        self.state == "uploaded"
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

    /// Drafts too, which can share a tag, and which only a token that may push is shown.
    pub fn releases_tagged(&self, repository: &Repository, tag: &str) -> Result<Vec<Release>> {
        let action = format!("list the releases of {repository}");
        let releases: Vec<Release> = self.list(&action, &route(repository, "releases"))?;
        Ok(releases.into_iter().filter(|release| release.tag == tag).collect())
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
    pub fn create_draft(&self, repository: &Repository, fields: &ReleaseFields) -> Result<Release> {
        let body = ReleaseRequest { fields, draft: true, make_latest: None };
        self.send_metadata(self.octocrab.post(route(repository, "releases"), Some(&body)))
    }

    /// Sent once, as a repeat could edit a release that is public by then.
    pub fn publish_draft(
        &self,
        repository: &Repository,
        draft: &Release,
        fields: &ReleaseFields,
        is_latest: bool,
    ) -> Result<Release> {
        let make_latest = Some(if is_latest { "true" } else { "false" });
        let body = ReleaseRequest { fields, draft: false, make_latest };
        self.send_metadata(self.octocrab.patch(release_route(repository, draft), Some(&body)))
    }

    /// Edits a public release. `is_latest` is always stated, since GitHub's default is true.
    pub fn edit_release(
        &self,
        repository: &Repository,
        release: &Release,
        notes: Option<&str>,
        is_latest: bool,
    ) -> Result<Release> {
        let make_latest = is_latest.to_string();
        let body = ReleaseEdit { tag_name: &release.tag, body: notes, make_latest };
        self.retry(format!("edit the release {}", release.tag), || {
            self.send_metadata(self.octocrab.patch(release_route(repository, release), Some(&body)))
        })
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
        self.exists(&action, &route)
    }

    pub fn has_commit(&self, repository: &Repository, commit: &str) -> Result<bool> {
        let route = route(repository, format!("commits/{}", encoded(commit)));
        self.exists(&format!("look for the commit {commit} in {repository}"), &route)
    }

    fn exists(&self, action: &str, route: &str) -> Result<bool> {
        // An unknown commit gives 422, and anything in a repository without commits gives 409.
        let absent =
            [StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY, StatusCode::CONFLICT];
        match self.get::<IgnoredAny>(action, route) {
            Err(error) if Refusal::among(&error, &absent).is_some() => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }
}

fn release_route(repository: &Repository, release: &Release) -> String {
    route(repository, format!("releases/{}", release.id))
}

fn sha256_of_digest<'de, D: Deserializer<'de>>(digest: D) -> Result<Option<String>, D::Error> {
    let digest = Option::<String>::deserialize(digest)?;
    Ok(digest.and_then(|digest| Some(digest.strip_prefix("sha256:")?.to_lowercase())))
}
