//! A blocking client for the parts of GitHub's REST API that a release needs.
//!
//! Requests that are safe to repeat are retried here. Those that are not are sent once, and their
//! callers wrap them in [`GitHub::retry`] together with a look at what an earlier try achieved.

mod artifacts;
mod failure;
mod pull_requests;
mod releases;
mod requests;
mod retry;
mod transfers;

use std::collections::BTreeMap;
use std::env;
use std::sync::Mutex;

use anyhow::Result;
use octocrab::Octocrab;
use reqwest::{Url, redirect};
use tokio::runtime::Runtime;

pub use self::failure::Refusal;
pub use self::releases::{Asset, Release, ReleaseFields};
use crate::host::download;
use crate::host::retry::Policy;
use crate::usage_error;

const DEFAULT_API_URL: &str = "https://api.github.com";

/// Where repositories and their downloads are, without a closing slash.
pub fn github_server() -> String {
    let server = setting("GITHUB_SERVER_URL");
    server.as_deref().unwrap_or("https://github.com").trim_end_matches('/').to_owned()
}

/// The token, unless it belongs to an API other than that of [`github_server`].
pub fn token_for_server() -> Result<Option<String>> {
    let Ok(server) = Url::parse(&github_server()) else { return Ok(None) };
    let api = api_url()?;
    let api_host = api.host_str().unwrap_or_default();
    let is_own = server.scheme() == api.scheme()
        && server.host_str() == Some(api_host.strip_prefix("api.").unwrap_or(api_host));
    if is_own { token() } else { Ok(None) }
}

/// May be shared between threads.
pub struct GitHub {
    api_url: Url,
    token: Option<String>,
    /// Built without its `retry` feature, which would repeat a POST at once and blindly.
    octocrab: Octocrab,
    /// octocrab's own connections, used directly for bodies that must not be held in memory.
    authorised: reqwest::Client,
    /// Never carries the token, and so may follow a redirect to any host.
    anonymous: reqwest::Client,
    pub policy: Policy,
    runtime: Runtime,
    /// By asset id, for assets without a digest. An asset's content never changes.
    downloaded_hashes: Mutex<BTreeMap<u64, String>>,
}

impl GitHub {
    /// Reads `GITHUB_API_URL`, and `GITHUB_TOKEN` or `GH_TOKEN`. Public data needs no token.
    pub fn from_env() -> Result<Self> {
        let api_url = api_url()?;
        let token = token()?;
        download::install_tls();
        let client = || reqwest::Client::builder().user_agent(download::USER_AGENT);
        let authorised = client().redirect(redirect::Policy::custom(within_origin)).build()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut builder =
            Octocrab::builder().base_uri(api_url.as_str())?.upload_uri(api_url.as_str())?;
        if let Some(token) = &token {
            builder = builder.personal_token(token.clone());
        }
        Ok(Self {
            api_url,
            token,
            octocrab: runtime.block_on(async { builder.build_with_reqwest(authorised.clone()) })?,
            authorised,
            anonymous: client().build()?,
            policy: Policy::from_env()?,
            runtime,
            downloaded_hashes: Mutex::default(),
        })
    }

    /// [`Self::from_env`] for a command that changes something, and so cannot do without a token.
    pub fn with_token_from_env() -> Result<Self> {
        let github = Self::from_env()?;
        if github.token.is_none() {
            return Err(usage_error!("this changes a repository, so set GITHUB_TOKEN or GH_TOKEN"));
        }
        Ok(github)
    }

    /// Accepts an address from a reply only if the token may go there: to the API's own host, or
    /// to the `uploads.` host that belongs to an `api.` one.
    fn own_url(&self, address: &str) -> Result<Url> {
        let api_host = self.api_url.host_str().unwrap_or_default();
        let upload_host = api_host.strip_prefix("api.").map(|domain| format!("uploads.{domain}"));
        let is_own = |url: &Url| {
            let host = url.host_str().unwrap_or_default();
            url.scheme() == self.api_url.scheme()
                && (host == api_host || upload_host.as_deref() == Some(host))
        };
        Url::parse(address).ok().filter(is_own).ok_or_else(|| {
            let address = self.printable(address);
            anyhow::anyhow!("{api_host} points to {address}; the token is not sent to another host")
        })
    }

    /// The server's text as one short line, without the token, should a proxy have echoed it.
    fn printable(&self, text: &str) -> String {
        const MOST_CHARACTERS: usize = 400;
        let text = self.token.as_ref().map_or(text.to_owned(), |token| text.replace(token, "***"));
        let plain = |character: char| if character.is_control() { ' ' } else { character };
        text.chars().take(MOST_CHARACTERS).map(plain).collect()
    }
}

/// reqwest drops the token for a hop to another host, but sends it again on a later hop within that
/// host. So a request that has the token never leaves its origin.
fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    if attempt.url().origin() == attempt.previous()[0].origin() {
        redirect::Policy::default().redirect(attempt)
    } else {
        attempt.stop()
    }
}

fn api_url() -> Result<Url> {
    let text = setting("GITHUB_API_URL").unwrap_or_else(|| DEFAULT_API_URL.to_owned());
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        usage_error!("GITHUB_API_URL is {text:?}; expected a URL like {DEFAULT_API_URL}")
    })
}

fn token() -> Result<Option<String>> {
    let token = setting("GITHUB_TOKEN").or_else(|| setting("GH_TOKEN"));
    if token.iter().flat_map(|token| token.bytes()).any(|byte| !byte.is_ascii_graphic()) {
        return Err(usage_error!(
            "the token in GITHUB_TOKEN or GH_TOKEN is garbled; copy it again"
        ));
    }
    Ok(token)
}

/// Actions passes a missing secret as an empty variable, so empty counts as unset.
fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
