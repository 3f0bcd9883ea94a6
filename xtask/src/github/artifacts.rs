//! The files that the jobs of an Actions run hand to each other.

use anyhow::Result;
use reqwest::StatusCode;
use serde::Deserialize;

use super::requests::{if_found, route};
use super::{GitHub, Refusal};
use crate::model::Repository;

#[derive(Clone, Debug, Deserialize)]
pub struct Artifact {
    pub id: u64,
    pub name: String,
    #[serde(rename = "size_in_bytes")]
    pub size: u64,
}

impl GitHub {
    pub fn artifacts(&self, repository: &Repository, run_id: u64) -> Result<Vec<Artifact>> {
        let action = format!("list the artifacts of run {run_id} in {repository}");
        self.list(&action, &route(repository, format!("actions/runs/{run_id}/artifacts")))
    }

    pub fn delete_artifact(&self, repository: &Repository, artifact: &Artifact) -> Result<()> {
        let Repository { owner, name } = repository;
        let actions = self.octocrab.actions();
        let delete =
            || self.send_metadata(actions.delete_artifact(owner, name, artifact.id.into()));
        let outcome = self.retry(format!("delete the artifact {}", artifact.name), delete);
        if_found(outcome).map(drop).map_err(|error| {
            match Refusal::among(&error, &[StatusCode::FORBIDDEN]) {
                Some(_) => anyhow::anyhow!("{error:#}; the token needs `actions: write`"),
                None => error,
            }
        })
    }
}
