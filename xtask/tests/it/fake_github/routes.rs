//! What the fake GitHub does with a request when nothing goes wrong.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::wire::{Request, Response};
use super::{Asset, Release, State, TOKEN, objects};

/// Far below GitHub's 100, so that every listing in every test has several pages.
const PAGE_SIZE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    ReadRepository,
    ListReleases,
    ReleaseByTag,
    LatestRelease,
    ReadRelease,
    CreateRelease,
    UpdateRelease,
    DeleteRelease,
    ListAssets,
    Upload,
    RenameAsset,
    DeleteAsset,
    /// At `browser_download_url`.
    PublicDownload,
    ApiDownload,
    /// Where both kinds of download are sent.
    StorageDownload,
    ReadTag,
    ReadCommit,
    ReadPullRequest,
    ListPullRequestCommits,
    ListArtifacts,
    DeleteArtifact,
    Unknown,
}

pub struct Route {
    pub operation: Operation,
    repository: String,
    /// The id, number, tag or file name in the path.
    key: String,
}

impl Route {
    pub fn of(request: &Request) -> Self {
        let segments = request.segments();
        let (owner, name, (operation, key)) = match segments[..] {
            ["repos", owner, name, ref rest @ ..] => {
                (owner, name, api_route(&request.method, rest))
            }
            [owner, name, "releases", "download", tag, file] => {
                let (repository, key) = (format!("{owner}/{name}"), format!("{tag}/{file}"));
                return Self { operation: Operation::PublicDownload, repository, key };
            }
            ["storage", id] => ("", "", (Operation::StorageDownload, id)),
            _ => ("", "", (Operation::Unknown, "")),
        };
        Self { operation, repository: format!("{owner}/{name}"), key: key.to_owned() }
    }

    fn id(&self) -> u64 {
        self.key.parse().unwrap_or_default()
    }
}

fn api_route<'a>(method: &str, path: &[&'a str]) -> (Operation, &'a str) {
    match (method, path) {
        ("GET", []) => (Operation::ReadRepository, ""),
        ("GET", ["releases"]) => (Operation::ListReleases, ""),
        ("POST", ["releases"]) => (Operation::CreateRelease, ""),
        ("GET", ["releases", "latest"]) => (Operation::LatestRelease, ""),
        ("GET", ["releases", "tags", tag]) => (Operation::ReleaseByTag, tag),
        ("GET", ["releases", "assets", id]) => (Operation::ApiDownload, id),
        ("PATCH", ["releases", "assets", id]) => (Operation::RenameAsset, id),
        ("DELETE", ["releases", "assets", id]) => (Operation::DeleteAsset, id),
        ("GET", ["releases", id]) => (Operation::ReadRelease, id),
        ("PATCH", ["releases", id]) => (Operation::UpdateRelease, id),
        ("DELETE", ["releases", id]) => (Operation::DeleteRelease, id),
        ("GET", ["releases", id, "assets"]) => (Operation::ListAssets, id),
        ("POST", ["releases", id, "assets"]) => (Operation::Upload, id),
        ("GET", ["git", "ref", "tags", tag]) => (Operation::ReadTag, tag),
        ("GET", ["commits", commit]) => (Operation::ReadCommit, commit),
        ("GET", ["pulls", number]) => (Operation::ReadPullRequest, number),
        ("GET", ["pulls", number, "commits"]) => (Operation::ListPullRequestCommits, number),
        ("GET", ["actions", "runs", id, "artifacts"]) => (Operation::ListArtifacts, id),
        ("DELETE", ["actions", "artifacts", id]) => (Operation::DeleteArtifact, id),

        _ => (Operation::Unknown, ""),
    }
}

pub fn respond(state: &mut State, route: &Route, request: &Request) -> Response {
    let authorization = request.headers.get("authorization");
    let has_token = authorization.is_some_and(|value| value.ends_with(&format!(" {TOKEN}")));
    if has_token && route.operation == Operation::StorageDownload {
        state.offences.push("sent the token to the storage host".to_owned());
    }
    if !has_token && (authorization.is_some() || request.method != "GET") {
        return Response::error(401, "Bad credentials");
    }
    let response = Exchange { state, route, request, has_token }.respond();
    response.unwrap_or_else(|| Response::error(404, "Not Found"))
}

/// Its methods return `None` for what is not found.
struct Exchange<'a> {
    state: &'a mut State,
    route: &'a Route,
    request: &'a Request,
    has_token: bool,
}

impl Exchange<'_> {
    fn respond(&mut self) -> Option<Response> {
        let (key, id) = (&self.route.key, self.route.id());
        let is_public = |release: &Release| release.published_at.is_some();
        match self.route.operation {
            Operation::ReadRepository => {
                Some(Response::json(200, &objects::repository(&self.route.repository)))
            }
            Operation::ListReleases => Some(self.list_releases()),
            Operation::ReleaseByTag => self.show(self.find(|it| is_public(it) && it.tag == *key)?),
            Operation::LatestRelease => {
                let chosen = self.find(|it| Some(it.id) == self.state.latest);
                self.show(chosen.or_else(|| {
                    self.find(|it| is_public(it) && !it.is_passed_over && !it.is_prerelease)
                })?)
            }
            Operation::ReadRelease => self.show(self.find(|it| it.id == id)?),
            Operation::CreateRelease => self.create_release(),
            Operation::UpdateRelease => self.update_release(self.find(|it| it.id == id)?),
            Operation::DeleteRelease => self.delete_release(),
            Operation::ListAssets => {
                let release = &self.state.releases[self.find(|it| it.id == id)?];
                Some(self.page(&self.state.assets_json(release), Value::from))
            }
            Operation::Upload => self.upload(),
            Operation::RenameAsset => self.rename_asset(),
            Operation::DeleteAsset => self.delete_asset(),
            Operation::PublicDownload | Operation::ApiDownload => self.redirect_to_storage(),
            Operation::StorageDownload => {
                let mut assets = self.state.releases.iter().flat_map(|release| &release.assets);
                Some(Response::new(200, assets.find(|asset| asset.id == id)?.content.clone()?))
            }
            Operation::ReadTag => {
                self.state.tags.contains(key).then(|| Response::json(200, &objects::tag(key)))
            }
            Operation::ReadCommit => {
                Some(match self.state.commits.iter().find(|commit| commit.starts_with(key)) {
                    Some(commit) => Response::json(200, &objects::commit(commit)),
                    None => Response::error(422, "No commit found for SHA"),
                })
            }
            Operation::ReadPullRequest | Operation::ListPullRequestCommits => self.pull_request(),
            Operation::ListArtifacts => Some(self.list_artifacts()),
            Operation::DeleteArtifact => {
                self.state.artifacts.extract_if(.., |artifact| artifact.id == id).next()?;
                Some(Response::new(204, ""))
            }

            Operation::Unknown => None,
        }
    }

    fn is_visible(&self, release: &Release) -> bool {
        release.repository == self.route.repository
            && (self.has_token || release.published_at.is_some())
    }

    /// The index of the newest such release.
    fn find(&self, matches: impl Fn(&Release) -> bool) -> Option<usize> {
        self.state.releases.iter().rposition(|release| self.is_visible(release) && matches(release))
    }

    fn show(&self, index: usize) -> Option<Response> {
        Some(Response::json(200, &self.state.release_json(self.state.releases.get(index)?)))
    }

    fn edit(&mut self, index: usize) -> &mut Release {
        if self.state.releases[index].published_at.is_some() && !self.state.allows_additions {
            self.state.offences.push(format!("{:?} on a published release", self.route.operation));
        }
        &mut self.state.releases[index]
    }

    fn page(&self, items: &[Value], wrap: impl Fn(Vec<Value>) -> Value) -> Response {
        let number: usize = self.request.query("page").map_or(1, |page| page.parse().unwrap());
        let page = items.chunks(PAGE_SIZE).nth(number - 1).unwrap_or_default();
        let response = Response::json(200, &wrap(page.to_vec()));
        if number * PAGE_SIZE >= items.len() && !self.state.pages_for_ever {
            return response;
        }
        let next = format!("{}{}?page={}", self.state.api_url, self.request.url.path(), number + 1);
        response.header("Link", format!("<{next}>; rel=\"next\""))
    }

    fn list_releases(&mut self) -> Response {
        let listed: Vec<Value> = (self.state.releases.iter())
            .filter(|release| self.is_visible(release) && release.listings_to_miss == 0)
            .map(|release| self.state.release_json(release))
            .collect();
        for release in &mut self.state.releases {
            release.listings_to_miss = release.listings_to_miss.saturating_sub(1);
        }
        self.page(&listed, Value::from)
    }

    fn create_release(&mut self) -> Option<Response> {
        let (fields, lag) = (self.request.json(), self.state.listing_lag);
        let release =
            self.state.add_release(&self.route.repository, fields["tag_name"].as_str()?, &[]);
        release.listings_to_miss = lag;
        apply(&fields, release);
        let release = release.clone();
        Some(Response::json(201, &self.state.release_json(&release)))
    }

    fn update_release(&mut self, index: usize) -> Option<Response> {
        let fields = self.request.json();
        let holder = self.find(|it| it.published_at.is_some() && fields["tag_name"] == *it.tag);
        if holder.is_some_and(|holder| holder != index) {
            return Some(Response::invalid("tag_name", "already_exists"));
        }
        let target = fields["target_commitish"].as_str();
        let target = target.or(self.state.releases[index].target.as_deref());
        if target.is_some() && target == self.state.refused_target.as_deref() {
            return None;
        }
        apply(&fields, self.edit(index));
        // GitHub's default is to make an edited release the latest.
        if fields["make_latest"] != "false" {
            self.state.latest = Some(self.state.releases[index].id);
        }
        self.show(index)
    }

    fn delete_release(&mut self) -> Option<Response> {
        let index = self.find(|release| release.id == self.route.id())?;
        self.edit(index);
        self.state.releases.remove(index);
        Some(Response::new(204, ""))
    }

    fn upload(&mut self) -> Option<Response> {
        let index = self.find(|release| release.id == self.route.id())?;
        let Request { headers, body, .. } = self.request;
        if !["content-length", "content-type"].iter().all(|&name| headers.contains_key(name)) {
            return Some(Response::error(400, "Bad Content-Length"));
        }
        let (id, name) = (self.state.new_id(), self.request.query("name")?);
        let label = self.request.query("label");
        let assets = &mut self.edit(index).assets;
        if assets.iter().any(|asset| asset.name.eq_ignore_ascii_case(&name)) {
            return Some(Response::invalid("name", "already_exists"));
        }
        assets.push(Asset { id, name, label, content: (!body.is_empty()).then(|| body.clone()) });
        let release = &self.state.releases[index];
        Some(Response::json(201, &self.state.asset_json(release, release.assets.last()?)))
    }

    fn rename_asset(&mut self) -> Option<Response> {
        let id = self.route.id();
        let fields = self.request.json();
        let name = fields["name"].as_str()?;
        let index = self.find(|release| release.assets.iter().any(|asset| asset.id == id))?;
        let assets = &mut self.edit(index).assets;
        if assets.iter().any(|asset| asset.id != id && asset.name.eq_ignore_ascii_case(name)) {
            return Some(Response::invalid("name", "already_exists"));
        }
        let asset = assets.iter_mut().find(|asset| asset.id == id)?;
        asset.name = name.to_owned();
        asset.label = fields["label"].as_str().map(str::to_owned).or(asset.label.take());
        let asset = asset.clone();
        Some(Response::json(200, &self.state.asset_json(&self.state.releases[index], &asset)))
    }

    fn delete_asset(&mut self) -> Option<Response> {
        let id = self.route.id();
        let index = self.find(|release| release.assets.iter().any(|asset| asset.id == id))?;
        self.edit(index).assets.retain(|asset| asset.id != id);
        Some(Response::new(204, ""))
    }

    fn redirect_to_storage(&self) -> Option<Response> {
        let is_asked_for = |release: &Release, asset: &Asset| match self.route.key.split_once('/') {
            Some(names) => release.published_at.is_some() && names == (&release.tag, &asset.name),
            None => asset.id == self.route.id(),
        };
        let asset = (self.state.releases.iter().filter(|release| self.is_visible(release)))
            .find_map(|release| release.assets.iter().find(|asset| is_asked_for(release, asset)))?;
        let location = format!("{}/storage/{}", self.state.storage_url, asset.id);
        Some(Response::new(302, "").header("Location", location))
    }

    fn pull_request(&self) -> Option<Response> {
        let pull =
            self.state.pull_requests.get(&(self.route.repository.clone(), self.route.id()))?;
        if self.route.operation == Operation::ListPullRequestCommits {
            let commits: Vec<Value> = pull.commits.iter().map(|sha| objects::commit(sha)).collect();
            return Some(self.page(&commits, Value::from));
        }
        let state = if pull.open { "open" } else { "closed" };
        let summary = json!({ "number": self.route.id(), "title": pull.title, "state": state, "merged": pull.merged });
        Some(Response::json(200, &objects::pull_request(&self.route.repository, summary)))
    }

    fn list_artifacts(&self) -> Response {
        let artifacts: Vec<Value> = (self.state.artifacts.iter())
            .filter(|artifact| artifact.run_id == self.route.id())
            .map(|it| objects::artifact(it.id, &it.name))
            .collect();
        self.page(&artifacts, |page| json!({ "total_count": artifacts.len(), "artifacts": page }))
    }
}

fn apply(fields: &Value, release: &mut Release) {
    let text = |name: &str| fields[name].as_str().map(str::to_owned);
    // An update that leaves the tag out is reported to strip it.
    release.tag = text("tag_name").unwrap_or_else(|| "untagged".to_owned());
    release.title = text("name").unwrap_or_else(|| release.title.clone());
    release.body = text("body").unwrap_or_else(|| release.body.clone());
    release.target = text("target_commitish").or(release.target.take());
    release.is_prerelease = fields["prerelease"].as_bool().unwrap_or(release.is_prerelease);
    release.is_passed_over = fields["make_latest"] == "false";
    if fields["draft"] == false {
        release.published_at.get_or_insert_with(Timestamp::now);
    }
}
