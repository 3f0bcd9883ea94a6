//! Something that is installed from downloads, such as an SDK or a build tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{digest, download, unpack};

/// Fills one folder of the cache. Whatever implements this can be installed, locked and recorded.
pub trait Package: Send + Sync {
    /// The start of that folder's path below the cache, such as `sdk/cuda-12.8.1`.
    fn folder(&self) -> String;

    /// What it is made from. This does not use the network.
    fn parts(&self) -> Vec<Part>;

    /// Asks the publisher where the parts are, and answers in their order.
    fn locate(&self) -> Result<Vec<Link>>;

    /// `files` are the parts, in their order.
    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()>;

    /// Downloads a part to somewhere below `downloads`.
    fn fetch(&self, part: &Part, link: &Link, downloads: &Path) -> Result<PathBuf> {
        let path = download::path_below(downloads, &link.url);
        match (&link.sha256, &part.hashes[..]) {
            (Some(sha256), _) | (None, [sha256]) => download::file(&link.url, sha256, &path)?,
            (None, []) => download::unverified_file(&link.url, &path)?,
            (None, _) => {
                download::unverified_file(&link.url, &path)?;
                let actual = digest::sha256_file(&path)?;
                ensure!(
                    part.allows(&actual),
                    "{} has SHA-256 {actual}, which targets.toml does not list",
                    link.url
                );
            }
        }
        Ok(path)
    }

    /// Fails if this machine could not unpack it, so that nothing is downloaded in vain.
    fn require_host(&self) -> Result<()> {
        Ok(())
    }

    /// True if a build goes on without it, so that a lock may lack it.
    fn is_optional(&self) -> bool {
        false
    }

    /// False if only the bundle takes files from it.
    fn is_needed_to_compile(&self) -> bool {
        true
    }
}

/// One file of a package, as the configuration asks for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// Says all that decides which file it is: what, which version, for which system and from
    /// where. Locks store this text, so a change of wording puts them out of date.
    pub name: String,
    /// The hashes that the configuration allows. Empty if it gives none.
    pub hashes: Vec<String>,
}

impl Part {
    pub fn new(name: String, sha256: Option<&String>) -> Self {
        Self { name, hashes: Vec::from_iter(sha256.cloned()) }
    }

    pub fn allows(&self, sha256: &str) -> bool {
        self.hashes.is_empty() || self.hashes.iter().any(|hash| hash.eq_ignore_ascii_case(sha256))
    }
}

/// Where a part is, and what is known of it before it is downloaded.
#[derive(Clone)]
pub struct Link {
    pub url: String,
    pub size: Option<u64>,
    pub sha256: Option<String>,
}

impl Link {
    pub fn to(url: impl Into<String>) -> Self {
        Self { url: super::logins::take(&url.into()), size: None, sha256: None }
    }
}

/// The simplest package: one archive, whose address and hash are both configured.
pub struct KnownArchive {
    pub folder: String,
    pub url: String,
    pub sha256: String,
}

impl Package for KnownArchive {
    fn folder(&self) -> String {
        self.folder.clone()
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::new(self.url.clone(), Some(&self.sha256))]
    }

    fn locate(&self) -> Result<Vec<Link>> {
        Ok(vec![Link::to(&self.url)])
    }

    fn unpack(&self, files: &[PathBuf], folder: &Path) -> Result<()> {
        files.iter().try_for_each(|file| unpack::archive(file, folder))
    }
}
