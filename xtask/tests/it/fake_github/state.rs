//! What the fake GitHub holds, and how it looks as JSON.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use xtask::host::digest;

use super::{Fault, Operation, objects};

type Edit = fn(&mut Release);
type FaultChooser = Box<dyn FnMut(Operation) -> Option<Fault> + Send>;
type Observer = Box<dyn FnMut(&mut State) + Send>;

#[derive(Default)]
pub struct State {
    pub releases: Vec<Release>,
    pub pull_requests: BTreeMap<(String, u64), PullRequest>,
    pub artifacts: Vec<Artifact>,

    /// Commits and git tags that every repository has.
    pub commits: Vec<String>,
    pub tags: Vec<String>,
    /// A commit whose workflow files differ from the default branch's, and so may be no target.
    pub refused_target: Option<String>,

    /// Gives every asset a null digest.
    pub hides_digests: bool,
    /// Public releases take no upload and lose no asset.
    pub has_immutable_releases: bool,
    /// Adding to a public release, and replacing its metadata, is no offence.
    pub allows_additions: bool,
    /// Every listing names a next page.
    pub pages_for_ever: bool,
    /// The release that was last made the latest one by an edit.
    pub latest: Option<u64>,
    /// How many listings of the releases miss a new draft.
    pub listing_lag: u32,
    /// Replaces the API's address in `upload_url`.
    pub upload_url: Option<String>,
    /// Changes the last release just before the next request of this kind is served.
    pub meddling: Option<(Operation, Edit)>,
    pub planned_faults: Vec<(Operation, Fault)>,
    /// Asked about every request for which no fault is planned.
    pub choose_fault: Option<FaultChooser>,
    /// Runs before every request.
    pub observer: Option<Observer>,

    pub requests: Vec<SeenRequest>,
    /// What no client should ever do, such as altering a published release.
    pub offences: Vec<String>,
    /// Set by a fault that waits for the test to kill the client.
    pub wants_kill: bool,

    pub(super) api_url: String,
    pub storage_url: String,
    last_id: u64,
}

pub struct SeenRequest {
    pub operation: Operation,
    /// Of the asset, for an upload.
    pub name: Option<String>,
    pub at: Instant,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub id: u64,
    pub repository: String,
    pub tag: String,
    pub title: String,
    pub body: String,
    pub target: Option<String>,
    /// `None` for a draft.
    pub published_at: Option<Timestamp>,
    pub assets: Vec<Asset>,
    /// It was published with `make_latest` false.
    pub is_passed_over: bool,
    pub is_prerelease: bool,
    pub days_old: i64,
    pub(super) listings_to_miss: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub label: Option<String>,
    /// `None` for a `starter`.
    pub content: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub title: String,
    pub open: bool,
    pub merged: bool,
    pub commits: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Artifact {
    pub id: u64,
    pub run_id: u64,
    pub name: String,
}

impl Release {
    #[track_caller]
    pub fn content(&self, name: &str) -> &[u8] {
        self.assets.iter().find(|asset| asset.name == name).unwrap().content.as_ref().unwrap()
    }
}

impl State {
    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn add_release(
        &mut self,
        repository: &str,
        tag: &str,
        assets: &[(&str, &[u8])],
    ) -> &mut Release {
        let assets = assets.iter().map(|&(name, content)| Asset {
            id: self.new_id(),
            name: name.to_owned(),
            label: None,
            content: Some(content.to_vec()),
        });
        let (assets, id) = (assets.collect(), self.new_id());
        let (repository, tag) = (repository.to_owned(), tag.to_owned());
        self.releases.push_mut(Release { id, repository, tag, assets, ..Release::default() })
    }

    /// Adds a file to a release, as a person does on its page.
    pub fn attach(&mut self, release: u64, name: &str, content: &[u8]) -> Asset {
        let asset = Asset {
            id: self.new_id(),
            name: name.to_owned(),
            label: None,
            content: Some(content.to_vec()),
        };
        let assets = &mut self.release(release).assets;
        assets.retain(|other| other.name != name);
        assets.push_mut(asset).clone()
    }

    pub fn release(&mut self, id: u64) -> &mut Release {
        self.releases.iter_mut().find(|release| release.id == id).unwrap()
    }

    pub(super) fn release_json(&self, release: &Release) -> Value {
        let Release { id, repository, tag, .. } = release;
        let uploads = self.upload_url.as_ref().unwrap_or(&self.api_url);
        let mut assets = self.assets_json(release);
        assets.retain(|asset| asset["state"] == "uploaded");
        objects::release(json!({
            "id": id,
            "target_commitish": release.target.as_deref().unwrap_or("trunk"),
            "created_at": self.time_of(release),
            "tag_name": tag,
            "name": release.title,
            "body": release.body,
            "draft": release.published_at.is_none(),
            "prerelease": release.is_prerelease,
            "immutable": self.has_immutable_releases && release.published_at.is_some(),
            "published_at": release.published_at,
            "html_url": format!("{}/{repository}/releases/tag/{tag}", self.api_url),
            "upload_url": format!("{uploads}/repos/{repository}/releases/{id}/assets{{?name,label}}"),
            "assets": assets,
        }))
    }

    fn time_of(&self, release: &Release) -> Timestamp {
        Timestamp::now() - SignedDuration::from_hours(24 * release.days_old)
    }

    /// By name and ignoring case, as GitHub orders them.
    pub(super) fn assets_json(&self, release: &Release) -> Vec<Value> {
        let mut assets: Vec<&Asset> = release.assets.iter().collect();
        assets.sort_by_key(|asset| asset.name.to_lowercase());
        assets.into_iter().map(|asset| self.asset_json(release, asset)).collect()
    }

    pub(super) fn asset_json(&self, release: &Release, asset: &Asset) -> Value {
        let (api, Release { repository, tag, .. }) = (&self.api_url, release);
        let Asset { id, name, label, content } = asset;
        let digest = content.as_ref().filter(|_| !self.hides_digests);
        objects::asset(json!({
            "id": id,
            "created_at": self.time_of(release),
            "updated_at": self.time_of(release),
            "name": name,
            "label": label,
            "state": if content.is_some() { "uploaded" } else { "starter" },
            "size": content.as_ref().map_or(0, Vec::len),
            "digest": digest.map(|content| format!("sha256:{}", digest::sha256(content))),
            "url": format!("{api}/repos/{repository}/releases/assets/{id}"),
            "browser_download_url": format!("{api}/{repository}/releases/download/{tag}/{name}"),
        }))
    }
}
