//! What `source` needs to know about a pinned pull request.

use anyhow::Result;
use serde::Deserialize;

use super::GitHub;
use super::releases::Commit;
use super::requests::route;
use crate::model::Repository;

#[derive(Deserialize)]
pub struct PullRequest {
    /// Anyone can write this, so it must be escaped wherever it is shown.
    pub title: String,
    /// `open` or `closed`.
    pub state: String,
    #[serde(default)]
    pub merged: bool,
    /// Full hashes, oldest first. GitHub lists no more than 250.
    #[serde(skip)]
    pub commits: Vec<String>,
}

impl GitHub {
    pub fn pull_request(&self, repository: &Repository, number: u64) -> Result<PullRequest> {
        let action = format!("read pull request {number} of {repository}");
        let route = route(repository, format!("pulls/{number}"));
        let summary = self.get(&action, &route)?;
        let commits: Vec<Commit> = self.list(&action, &format!("{route}/commits"))?;
        let commits = commits.into_iter().map(|commit| commit.sha).collect();
        Ok(PullRequest { commits, ..summary })
    }
}
