//! Downloads that are retried, resumed and verified.

use std::fs::{self, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use percent_encoding::percent_decode_str;
use reqwest::blocking::Client;
use reqwest::header::RANGE;
use reqwest::{StatusCode, Url};

use super::console::{self, Progress, Unit};
use super::{digest, files, process};

pub const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

const ATTEMPTS: usize = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// The longest silence that is waited out. A slow download may take any time in all.
const STALL_LIMIT: Duration = Duration::from_secs(60);

/// Must precede building any HTTP client.
#[expect(deprecated, reason = "aws-lc, the alternative, would add a long C build to every CI job")]
pub fn install_tls() {
    // An error only says that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Leaves `url`'s content at `destination`, and only content that has this hash.
pub fn file(url: &str, sha256: &str, destination: &Path) -> Result<()> {
    let _lock = files::lock(destination)?;
    let is_expected = |actual: &str| actual.eq_ignore_ascii_case(sha256);
    if destination.exists() && is_expected(&digest::sha256_file(destination)?) {
        return Ok(());
    }
    let partial = destination.with_added_extension("part");
    // What an earlier run left may be damaged, so a resumed download gets a fresh second try.
    let mut actual = String::new();
    for _ in 0..2 {
        retry(url, |client| resume(client, url, &partial))?;
        actual = digest::sha256_file(&partial)?;
        if is_expected(&actual) {
            return Ok(fs::rename(&partial, destination)?);
        }
        files::remove(&partial)?;
    }
    bail!("{url} has SHA-256 {actual}, but {sha256} was expected; nothing was kept")
}

/// For a file whose publisher gives no hash. Nothing would show whether an earlier download of it
/// is good, so none is reused, not even in part.
pub fn unverified_file(url: &str, destination: &Path) -> Result<()> {
    let _lock = files::lock(destination)?;
    let partial = destination.with_added_extension("part");
    files::remove(&partial)?;
    retry(url, |client| resume(client, url, &partial))?;
    Ok(fs::rename(&partial, destination)?)
}

/// The file's folder is named after the URL, so that a mirror's file never passes for the vendor's.
pub(crate) fn path_below(downloads: &Path, url: &str) -> PathBuf {
    downloads.join(&digest::sha256(url.as_bytes())[..12]).join(file_name(url))
}

pub(crate) fn file_name(url: &str) -> String {
    let last = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    files::name(Path::new(&*percent_decode_str(last.unwrap_or(url)).decode_utf8_lossy()))
}

/// Reads only the headers of the reply. `None` if the server does not say.
pub(crate) fn size(url: &str) -> Result<Option<u64>> {
    retry(url, |client| Ok(client.get(url).send()?.error_for_status()?.content_length()))
}

/// A small document, and its address after any redirects.
pub(crate) fn page(url: &str) -> Result<(Url, Vec<u8>)> {
    retry(url, |client| {
        let response = client.get(url).send()?.error_for_status()?;
        Ok((response.url().clone(), response.bytes()?.into()))
    })
}

/// A small document that has no hash to check, such as a vendor's list of hashes.
pub fn text(url: &str) -> Result<String> {
    retry(url, |client| Ok(client.get(url).send()?.error_for_status()?.text()?))
}

fn retry<T>(url: &str, mut attempt: impl FnMut(&Client) -> Result<T>) -> Result<T> {
    install_tls();
    let client = Client::builder().user_agent(USER_AGENT).timeout(STALL_LIMIT).build()?;
    let waits = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(ATTEMPTS - 1);
    let outcome = (|| attempt(&client))
        .retry(waits)
        .when(is_temporary)
        .notify(|error, _| console::note(format!("retrying {url}: {}", error.root_cause())))
        .call();
    outcome.with_context(|| format!("cannot download {url}"))
}

fn is_temporary(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref::<reqwest::Error>().and_then(reqwest::Error::status);
    !process::was_interrupted()
        && status
            .is_none_or(|status| status.is_server_error() || matches!(status.as_u16(), 408 | 429))
}

fn resume(client: &Client, url: &str, partial: &Path) -> Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(partial)?;
    let mut done = file.metadata()?.len();
    let mut request = client.get(url);
    if done > 0 {
        request = request.header(RANGE, format!("bytes={done}-"));
    }
    let response = request.send()?;
    if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        return Ok(());
    }
    let mut response = response.error_for_status()?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file = fs::File::create(partial)?;
        done = 0;
    }
    let total = done + response.content_length().unwrap_or(0);
    let progress = Progress::new(url.rsplit('/').next().unwrap_or(url), total, Unit::Bytes);
    progress.advance(done);
    let mut buffer = vec![0; 1 << 18];
    loop {
        ensure!(!process::was_interrupted(), "interrupted");
        let length = response.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        file.write_all(&buffer[..length])?;
        progress.advance(length as u64);
    }
}
