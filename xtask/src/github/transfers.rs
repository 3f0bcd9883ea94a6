//! Streams an asset's bytes up or down, in constant memory.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Body, RequestBuilder, StatusCode};
use tokio_util::io::ReaderStream;

use super::{Asset, GitHub, Refusal, Release};
use crate::host::console::{self, Progress, Unit};
use crate::host::digest::HashingWriter;
use crate::host::retry::Kind;

const BYTES: &str = "application/octet-stream";
const READ_SIZE: usize = 256 << 10;
/// GitHub says nothing while it stores an upload. This many bytes earn it one more second.
const STORED_PER_SECOND: u64 = 20 << 20;
const LARGEST_TEXT: u64 = 16 << 20;

impl GitHub {
    /// Sent once, as a failed upload can keep hold of the name.
    pub fn upload(
        &self,
        release: &Release,
        name: &str,
        path: &Path,
        progress: &Arc<Progress>,
    ) -> Result<Asset> {
        let without_template = release.upload_url.split('{').next().unwrap_or_default();
        let mut url = self.own_url(without_template)?;
        url.query_pairs_mut().append_pair("name", name).append_pair("label", name);
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = file.metadata()?.len();
        let request = self.with_token(self.authorised.post(url));
        let request = request.header(CONTENT_TYPE, BYTES).header(CONTENT_LENGTH, size);

        self.send(async |watchdog| {
            let progress = Arc::clone(progress);
            let mut sent = 0;
            let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), READ_SIZE);
            let chunks = chunks.inspect_ok(move |chunk| {
                sent += chunk.len() as u64;
                progress.advance(chunk.len() as u64);
                let storing = if sent == size { size / STORED_PER_SECOND } else { 0 };
                watchdog.feed(Duration::from_secs(storing));
            });
            let response = request.body(Body::wrap_stream(chunks)).send().await;
            let response = self.checked(response.map_err(|error| self.unclear(error))?).await?;
            let reply = response.bytes().await.map_err(|error| self.unclear(error))?;
            serde_json::from_slice(&reply).map_err(|error| self.unclear(error))
        })
    }

    /// Returns the SHA-256 of what arrived, for the caller to judge.
    pub fn download(&self, asset: &Asset, destination: &Path) -> Result<String> {
        let create = || File::create(destination).map(HashingWriter::new);
        Ok(self.fetch(asset, create)?.finish())
    }

    /// GitHub's digest, or else the hash of a download.
    pub fn sha256(&self, asset: &Asset) -> Result<String> {
        let hashes = || self.downloaded_hashes.lock().expect("no holder can panic");
        if let Some(known) = asset.sha256.clone().or_else(|| hashes().get(&asset.id).cloned()) {
            return Ok(known);
        }
        console::note(format!("GitHub has no digest for {}; downloading it", asset.name));
        let sha256 = self.fetch(asset, || Ok(HashingWriter::new(io::sink())))?.finish();
        hashes().insert(asset.id, sha256.clone());
        Ok(sha256)
    }

    /// The content of a small asset, such as a manifest.
    pub fn asset_text(&self, asset: &Asset) -> Result<String> {
        let Asset { name, size, .. } = asset;
        ensure!(*size <= LARGEST_TEXT, "{name} has {size} bytes, too many to be read as text");
        let bytes = self.fetch(asset, || Ok(Vec::new()))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Asks as any user would. Only a draft or a private repository takes the API and the token.
    fn fetch<W: Write>(&self, asset: &Asset, open: impl Fn() -> io::Result<W>) -> Result<W> {
        let hidden = [StatusCode::NOT_FOUND, StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN];
        self.retry(format!("download {}", asset.name), || {
            match self.receive(asset, self.anonymous.get(&asset.download_url), open()?) {
                Err(error) if self.token.is_some() && Refusal::among(&error, &hidden).is_some() => {
                    let request =
                        self.with_token(self.authorised.get(self.own_url(&asset.api_url)?));
                    self.receive(asset, request.header(ACCEPT, BYTES), open()?)
                }
                outcome => outcome,
            }
        })
    }

    fn receive<W: Write>(&self, asset: &Asset, request: RequestBuilder, mut out: W) -> Result<W> {
        self.send(async |watchdog| {
            let mut response = request.send().await.map_err(|error| self.unclear(error))?;
            // The client with the token stops at a redirect to the storage host.
            if response.status().is_redirection()
                && let Some(location) = response.headers().get(LOCATION)
            {
                let request = self.anonymous.get(response.url().join(location.to_str()?)?);
                response = request.send().await.map_err(|error| self.unclear(error))?;
            }
            let mut response = self.checked(response).await?;
            let progress = Progress::new(&asset.name, asset.size, Unit::Bytes);
            let mut received = 0;
            while let Some(chunk) = response.chunk().await.map_err(|error| self.unclear(error))? {
                watchdog.feed(Duration::ZERO);
                received += chunk.len() as u64;
                ensure!(received <= asset.size, "it is longer than its {} bytes", asset.size);
                out.write_all(&chunk)?;
                progress.advance(chunk.len() as u64);
            }
            if received < asset.size {
                let cause = format!("it ended after {received} of {} bytes", asset.size);
                return Err(Kind::Temporary.because(cause));
            }
            Ok(out)
        })
    }

    fn with_token(&self, request: RequestBuilder) -> RequestBuilder {
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }
}
