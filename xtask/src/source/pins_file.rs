//! `pr-set.json`, in which a fork pins its own pull requests.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::config::Pin;
use crate::host::text::is_hex;
use crate::model::Repository;

#[derive(Deserialize)]
struct PinsFile {
    prs: Vec<PinEntry>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a URL, or an object with `url` and `required`")]
enum PinEntry {
    Url(String),
    Object { url: String, required: Option<bool> },
}

/// `own` is the source's repository, if that is on GitHub. No pin may lead anywhere else.
pub fn parse(name: &str, text: &str, own: Option<&Repository>) -> Result<Vec<Pin>> {
    let file: PinsFile = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("cannot understand the source's {name}"))?;
    let pins = file.prs.into_iter().map(|entry| {
        let (url, required) = match entry {
            PinEntry::Url(url) => (url, true),
            PinEntry::Object { url, required } => (url, required.unwrap_or(true)),
        };
        let (repository, pr, commit) = split(&url).with_context(|| {
            format!("{name} has {url:?}; a pin ends in OWNER/NAME/pull/NUMBER/commits/FULL-HASH")
        })?;
        if let Some(own) = own {
            ensure!(
                repository.to_string().eq_ignore_ascii_case(&own.to_string()),
                "{name} pins {repository}#{pr}, but may pin only pull requests of {own}; open \
                 the change as one of those"
            );
        }
        Ok(Pin { repo: Some(repository), pr, commit: commit.to_owned(), required })
    });
    pins.collect()
}

fn split(url: &str) -> Option<(Repository, u64, &str)> {
    let parts: Vec<&str> = url.trim().trim_end_matches('/').split('/').collect();
    let [.., owner, name, "pull", number, "commits", commit] = parts[..] else { return None };
    if !is_hex(commit, 40) {
        return None;
    }
    Some((format!("{owner}/{name}").parse().ok()?, number.parse().ok()?, commit))
}
