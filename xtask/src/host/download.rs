//! Downloads that are retried, resumed and verified.

use std::fs::{self, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::blocking::{Client, Response};
use reqwest::header::{LOCATION, RANGE};
use reqwest::{StatusCode, Url, redirect};

use super::console::{Progress, Unit};
use super::retry::{Failure, Kind, Policy};
use super::{digest, files, logins, process};

pub const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

const MOST_REDIRECTS: usize = 10;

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
        complete(url, &partial)?;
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
    complete(url, &partial)?;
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
    retry(url, |client| Ok(get(client, url, 0)?.content_length()))
}

/// A small document, and its address after any redirects.
pub(crate) fn page(url: &str) -> Result<(Url, Vec<u8>)> {
    retry(url, |client| {
        let response = get(client, url, 0)?;
        Ok((response.url().clone(), response.bytes().map_err(broken)?.into()))
    })
}

fn retry<T>(url: &str, mut attempt: impl FnMut(&Client) -> Result<T>) -> Result<T> {
    install_tls();
    let policy = Policy::from_env()?;
    let client = Client::builder().user_agent(USER_AGENT).timeout(policy.stall_limit);
    let client = client.redirect(redirect::Policy::none()).build()?;
    policy.run(format!("download {url}"), || attempt(&client))
}

/// Asks for the bytes from `start` on. Redirects are followed here, because reqwest would hand the
/// first site's login to another site that redirects within itself.
fn get(client: &Client, url: &str, start: u64) -> Result<Response> {
    let mut url = Url::parse(url)?;
    for _ in 0..=MOST_REDIRECTS {
        let mut request = client.get(logins::restore(url.as_str()));
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }
        let response = match request.send() {
            Err(error) if error.is_builder() => return Err(error.into()),
            // A machine without a network should hear so soon.
            Err(error) if error.is_connect() && start == 0 => {
                return Err(Kind::Unexplained.because(anyhow::Error::new(error).root_cause()));
            }
            response => response.map_err(broken)?,
        };
        let status = response.status();
        let cause = format!("the server answered {status}");
        match response.headers().get(LOCATION) {
            Some(location) if status.is_redirection() => {
                url = url.join(&logins::take(str::from_utf8(location.as_bytes())?))?;
            }
            _ if status.is_success() => return Ok(response),
            _ if status == StatusCode::RANGE_NOT_SATISFIABLE && start > 0 => return Ok(response),
            _ => match Kind::of_reply(status, response.headers()) {
                Some(kind) => return Err(kind.because(cause)),
                None => bail!(cause),
            },
        }
    }
    bail!("it is redirected more than {MOST_REDIRECTS} times")
}

/// Only the connection's errors go through here. Those of the disk, such as a full one, are final.
fn broken(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Kind::Temporary.because(error.into().root_cause())
}

/// Downloads what `partial` lacks, and goes on for as long as the file grows.
fn complete(url: &str, partial: &Path) -> Result<()> {
    let size = || partial.metadata().map_or(0, |metadata| metadata.len());
    let mut largest = size();
    retry(url, |client| {
        let mut outcome = resume(client, url, partial);
        if size() > largest
            && let Err(error) = &mut outcome
            && let Some(failure) = error.downcast_mut::<Failure>()
        {
            largest = size();
            failure.kind = Kind::Advanced;
        }
        outcome
    })
}

fn resume(client: &Client, url: &str, partial: &Path) -> Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(partial)?;
    let mut response = get(client, url, file.metadata()?.len())?;
    match response.status() {
        StatusCode::RANGE_NOT_SATISFIABLE => return Ok(()),
        StatusCode::PARTIAL_CONTENT => {}
        _ => file = fs::File::create(partial)?,
    }
    let done = file.metadata()?.len();
    let total = done + response.content_length().unwrap_or(0);
    let progress = Progress::new(file_name(url), total, Unit::Bytes);
    progress.advance(done);
    let mut buffer = vec![0; 1 << 18];
    loop {
        ensure!(!process::was_interrupted(), "interrupted");
        let length = response.read(&mut buffer).map_err(broken)?;
        if length == 0 {
            return Ok(());
        }
        file.write_all(&buffer[..length])?;
        progress.advance(length as u64);
    }
}
