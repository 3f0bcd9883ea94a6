//! The shapes of metadata request, each sent through octocrab.
//!
//! Replies are read into this crate's own small types. octocrab's insist on dozens of fields that
//! a release does not need, and one that is missing would stop it.

use anyhow::{Result, bail};
use octocrab::Page;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;

use super::{GitHub, Refusal};
use crate::model::Repository;

const NO_PARAMETERS: Option<&()> = None;
/// A faulty server or proxy could name a next page for ever.
const MOST_PAGES: usize = 100;

impl GitHub {
    pub(super) fn send_metadata<T>(
        &self,
        request: impl Future<Output = octocrab::Result<T>>,
    ) -> Result<T> {
        self.send(async |_| request.await.map_err(|error| self.classify_octocrab(error)))
    }

    pub(super) fn get<T: octocrab::FromResponse>(&self, action: &str, route: &str) -> Result<T> {
        self.retry(action, || self.send_metadata(self.octocrab.get(route, NO_PARAMETERS)))
    }

    /// Every page of a listing.
    pub(super) fn list<T: DeserializeOwned>(&self, action: &str, route: &str) -> Result<Vec<T>> {
        self.list_first(action, route, 100, usize::MAX)
    }

    /// The pages of a listing that hold its first `most` items.
    pub(super) fn list_first<T: DeserializeOwned>(
        &self,
        action: &str,
        route: &str,
        per_page: usize,
        most: usize,
    ) -> Result<Vec<T>> {
        let mut page: Page<T> = self.get(action, &format!("{route}?per_page={per_page}"))?;
        let mut items = page.take_items();
        for _ in 0..MOST_PAGES {
            let Some(next) = page.next.as_ref().filter(|_| items.len() < most) else {
                return Ok(items);
            };
            page = self.get(action, self.own_url(&next.to_string())?.as_str())?;
            items.append(&mut page.items);
        }
        bail!("cannot {action}: the listing did not end after {MOST_PAGES} pages")
    }

    /// Succeeds if it is gone already, as it is when the reply to an earlier try was lost.
    /// octocrab's own calls for releases and assets are not used, because they ignore a refusal.
    pub(super) fn delete(&self, action: &str, route: &str) -> Result<()> {
        let request = async || {
            octocrab::map_github_error(self.octocrab._delete(route, NO_PARAMETERS).await?).await
        };
        if_found(self.retry(action, || self.send_metadata(request()))).map(drop)
    }
}

pub(super) fn route(repository: &Repository, rest: impl std::fmt::Display) -> String {
    format!("/repos/{repository}/{rest}")
}

/// Percent-encodes outside text, such as a tag, for use in a route.
pub(super) fn encoded(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

pub(super) fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if Refusal::among(&error, &[StatusCode::NOT_FOUND]).is_some() => Ok(None),
        outcome => outcome.map(Some),
    }
}
