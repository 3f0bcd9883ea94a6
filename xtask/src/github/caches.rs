//! The caches that Actions keeps from one run to the next.

use anyhow::Result;

use super::GitHub;
use crate::model::Repository;

impl GitHub {
    /// Whether the key of some cache starts with `prefix`. The token needs `actions: read`.
    pub(crate) fn has_cache(&self, repository: &Repository, prefix: &str) -> Result<bool> {
        let (Repository { owner, name }, actions) = (repository, self.octocrab.actions());
        let list = || self.send_metadata(actions.list_repo_caches(owner, name).key(prefix).send());
        Ok(self.retry(format!("list the caches of {repository}"), list)?.total_count > 0)
    }
}
