//! SHA-256 as lower-case hex.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn sha256_file(path: &Path) -> Result<String> {
    let mut writer = HashingWriter::new(io::sink());
    File::open(path)
        .and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut writer))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(writer.finish())
}

/// Hashes a long stream on a thread of its own, so that its reader need not wait for that.
pub enum StreamHasher {
    Here(Sha256),
    Beside(SyncSender<Vec<u8>>, JoinHandle<Sha256>),
}

impl StreamHasher {
    const LONG: u64 = 16 << 20;

    pub fn for_size(size: u64) -> Self {
        if size < Self::LONG {
            return Self::Here(Sha256::new());
        }
        let (sender, chunks) = mpsc::sync_channel::<Vec<u8>>(4);
        let hash = move || chunks.into_iter().fold(Sha256::new(), Digest::chain_update);
        Self::Beside(sender, thread::spawn(hash))
    }

    pub fn update(&mut self, chunk: &[u8]) {
        match self {
            Self::Here(hasher) => hasher.update(chunk),
            Self::Beside(sender, _) => sender.send(chunk.to_vec()).expect("hashing cannot fail"),
        }
    }

    pub fn finish(self) -> String {
        let hasher = match self {
            Self::Here(hasher) => hasher,
            Self::Beside(sender, thread) => {
                drop(sender);
                thread.join().expect("hashing cannot fail")
            }
        };
        hex::encode(hasher.finalize())
    }
}

/// Hashes and counts bytes on their way to another writer, which saves reading them again.
pub struct HashingWriter<W> {
    inner: W,
    hasher: Sha256,
    written: u64,
}

impl<W: Write> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new(), written: 0 }
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn finish(self) -> String {
        hex::encode(self.hasher.finalize())
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        self.written += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_has_the_same_hash_on_either_thread() {
        let bytes = Vec::from_iter((0..=255).cycle().take(100_000));
        for size in [0, u64::MAX] {
            let mut hasher = StreamHasher::for_size(size);
            bytes.chunks(999).for_each(|chunk| hasher.update(chunk));
            assert_eq!(hasher.finish(), sha256(&bytes));
        }
    }
}
