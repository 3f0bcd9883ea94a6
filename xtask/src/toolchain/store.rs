//! Installs packages into the cache, holds them to the lock, and knows what each was made from.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lock;
use crate::config::{self, Config};
use crate::formats::{Lock, RemoteFile, UsedDownload};
use crate::host::package::{Link, Package, Part};
use crate::host::text::some_of;
use crate::host::{Workspace, console, digest, download, files, parallel};
use crate::usage_error;

const DOWNLOADS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

pub struct Store {
    cache: PathBuf,
    lock: Option<Lock>,
    /// The downloads of every package that was asked for, whether installed now or earlier.
    pub used: Vec<UsedDownload>,
    /// Whether a file without a known hash is refused before it is downloaded.
    pub needs_hashes: bool,
}

/// Written beside a package's folder once the folder is complete.
#[derive(Deserialize, Serialize)]
struct Contents {
    downloads: Vec<UsedDownload>,
    /// What [`checksum`] gave for each file.
    files: BTreeMap<PathBuf, String>,
}

impl Store {
    pub fn open(config: &Config, workspace: &Workspace) -> Result<Self> {
        let lock = Lock::read(&config.root)?;
        Ok(Self { cache: workspace.cache.clone(), lock, used: Vec::new(), needs_hashes: false })
    }

    /// Returns the package's folder.
    pub fn install(&mut self, package: &dyn Package) -> Result<PathBuf> {
        Ok(self.install_all(&[package])?.remove(0))
    }

    /// Installs the packages side by side.
    pub fn install_all(&mut self, packages: &[&dyn Package]) -> Result<Vec<PathBuf>> {
        let links = self.locate_all(packages)?;
        self.require_room(links.iter().flatten().flatten().filter_map(|link| link.size))?;
        let planned = Vec::from_iter(packages.iter().zip(links));
        let installed = parallel::map(DOWNLOADS_AT_ONCE, &planned, |(package, links)| {
            self.install_one(**package, links.clone())
        })?;
        for download in installed.into_iter().flatten() {
            if !self.used.contains(&download) {
                self.used.push(download);
            }
        }
        packages.iter().map(|package| self.folder_of(*package)).collect()
    }

    /// The links of each package that is not installed. A file that does not exist is then found
    /// before gigabytes are fetched.
    pub fn locate_all(&self, packages: &[&dyn Package]) -> Result<Vec<Option<Vec<Link>>>> {
        let mut absent = packages.iter().filter(|package| !self.has(**package));
        absent.try_for_each(|package| package.require_host())?;
        let locate = |&package: &&dyn Package| {
            Ok((!self.has(package)).then(|| self.links_of(package)).transpose())
        };
        parallel::map(DOWNLOADS_AT_ONCE, packages, locate)?.into_iter().collect()
    }

    fn install_one(
        &self,
        package: &dyn Package,
        links: Option<Vec<Link>>,
    ) -> Result<Vec<UsedDownload>> {
        let folder = self.folder_of(package)?;
        let _lock = files::lock(&folder)?;
        let record = contents_path(&folder);
        if !is_intact(&folder) {
            files::remove(&record)?;
            // The folder is filled in place, since installers write its path into their files.
            files::recreate_folder(&folder)?;
            let links = links.map_or_else(|| self.links_of(package), Ok)?;
            let downloads = self.fill(package, &links, &folder)?;
            files::write_json(&record, &Contents { downloads, files: checksums_below(&folder)? })?;
        }
        Ok(files::read_json::<Contents>(&record)?.downloads)
    }

    /// Fails unless the package is installed or each of its files answers. Downloads none of them.
    pub fn require_available(&self, package: &dyn Package) -> Result<()> {
        if self.has(package) {
            return Ok(());
        }
        // pip finds a tool's wheel by itself, and is asked only on a machine that lacks the tool.
        for Link { url, size, .. } in
            self.links_of(package)?.iter().filter(|link| link.url.starts_with("http"))
        {
            let found = download::size(url).with_context(|| {
                format!("check the address or version in {}, or try later", config::FILE_NAME)
            })?;
            if let Some((found, size)) = found.zip(*size) {
                ensure!(
                    found == size,
                    "{url} has {found} bytes, and should have {size}; run `lock`"
                );
            }
        }
        Ok(())
    }

    pub fn has(&self, package: &dyn Package) -> bool {
        self.folder_of(package).is_ok_and(|folder| contents_path(&folder).exists())
    }

    /// Named after all that decides its contents, so that checkouts can share a cache. The name
    /// stays short for Windows.
    fn folder_of(&self, package: &dyn Package) -> Result<PathBuf> {
        let mut identity = Vec::new();
        for part in package.parts() {
            identity.extend(self.locked(&part)?.map(|file| format!("locked {}", file.sha256)));
            identity.push(part.name);
            identity.extend(part.hashes);
        }
        let key = &digest::sha256(identity.join("\n").as_bytes())[..8];
        Ok(self.cache.join(format!("{}-{key}", package.folder())))
    }

    /// `None` only if there is no lock.
    fn locked(&self, part: &Part) -> Result<Option<&RemoteFile>> {
        let Some(lock) = &self.lock else { return Ok(None) };
        lock::entry(lock, part).map(Some).ok_or_else(|| {
            usage_error!(
                "{} does not allow {}; run `lock`, with a leg in {} that needs it",
                Lock::FILE_NAME,
                part.name,
                config::FILE_NAME
            )
        })
    }

    fn links_of(&self, package: &dyn Package) -> Result<Vec<Link>> {
        let link = |part: &Part| {
            Ok(self.locked(part)?.cloned().map(|RemoteFile { url, size, sha256, .. }| Link {
                url,
                size: Some(size),
                sha256: Some(sha256),
            }))
        };
        let locked: Option<Vec<Link>> = package.parts().iter().map(link).collect::<Result<_>>()?;
        let links = locked.map_or_else(|| lock::locate(package), Ok)?;
        let parts = package.parts();
        let unverified = links
            .iter()
            .zip(&parts)
            .filter(|(link, part)| link.sha256.is_none() && part.hashes.is_empty());
        match no_hash_for(unverified.map(|(link, _)| &*link.url)) {
            Some(reason) if self.needs_hashes => {
                Err(usage_error!("--release forbids a local-only build: {reason}"))
            }
            _ => Ok(links),
        }
    }

    fn fill(&self, package: &dyn Package, links: &[Link], to: &Path) -> Result<Vec<UsedDownload>> {
        let parts = Vec::from_iter(package.parts().into_iter().zip(links));
        let fetched = parallel::map(DOWNLOADS_AT_ONCE, &parts, |(part, link)| {
            console::note(format!("installing {}", part.name));
            let vouched_by = match (&self.lock, &part.hashes[..], &link.sha256) {
                (Some(_), ..) => Some(Lock::FILE_NAME),
                (_, [_, ..], _) => Some(config::FILE_NAME),
                (.., Some(_)) => Some("vendor"),
                _ => None,
            };
            let (path, file) = lock::fetch(package, part, link, &self.cache).with_context(
                || match vouched_by {
                    Some(voucher) => format!("cannot install {} (hash: {voucher})", part.name),
                    None => format!("cannot install {}", part.name),
                },
            )?;
            if vouched_by.is_none() {
                console::note("its publisher lists no SHA-256, so it is not verified");
            }
            Ok((path, UsedDownload { file, vouched_by: vouched_by.map(str::to_owned) }))
        })?;
        let (paths, downloads): (Vec<_>, Vec<_>) = fetched.into_iter().unzip();
        self.require_room(downloads.iter().map(|download| download.file.size))?;
        package.unpack(&paths, to)?;
        Ok(downloads)
    }

    /// SDKs unpack to about four times their download: 1.8 GB of ROCm for Windows becomes 7 GB.
    fn require_room(&self, download_sizes: impl Iterator<Item = u64>) -> Result<()> {
        let needed = download_sizes.fold(0, u64::saturating_add).saturating_mul(4);
        files::create_folder(&self.cache)?;
        let free = fs4::available_space(&self.cache)?;
        ensure!(
            needed <= free,
            "the toolchain needs about {} but {} has {} free; free some, or pass --cache-dir",
            HumanBytes(needed),
            self.cache.display(),
            HumanBytes(free)
        );
        Ok(())
    }
}

/// Why these downloads may not go into a release, unless there are none.
pub(super) fn no_hash_for<'a>(urls: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(urls.map(download::file_name));
    let remedy = format!("run `lock`, and commit {}", Lock::FILE_NAME);
    (!names.is_empty())
        .then(|| format!("nobody vouched for the SHA-256 of {}; {remedy}", some_of(&names)))
}

fn contents_path(folder: &Path) -> PathBuf {
    folder.with_added_extension("json")
}

/// The files that the package in `folder` brought, relative to that folder.
pub(super) fn installed_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::read_json::<Contents>(&contents_path(folder))?.files.into_keys().collect())
}

fn checksums_below(folder: &Path) -> Result<BTreeMap<PathBuf, String>> {
    let with_checksum = |file: PathBuf| Ok((file.clone(), checksum(&folder.join(file))?));
    files::matching(folder, "**")?.into_par_iter().map(with_checksum).collect()
}

/// Headers and scripts are what an edit reaches. Hashing an SDK's libraries too would take longer
/// than a warm build, so their sizes must do.
fn checksum(path: &Path) -> Result<String> {
    const LARGEST_HASHED: u64 = 4 << 20;
    match path.metadata()?.len() {
        0..=LARGEST_HASHED => digest::sha256_file(path),
        size => Ok(size.to_string()),
    }
}

fn is_intact(folder: &Path) -> bool {
    let Ok(contents) = files::read_json::<Contents>(&contents_path(folder)) else { return false };
    let damaged = contents.files.par_iter().find_first(|(file, recorded)| {
        !checksum(&folder.join(file)).is_ok_and(|found| found == **recorded)
    });
    let Some((file, _)) = damaged else { return true };
    let path = folder.join(file);
    console::note(format!("{} is missing or changed, so it is installed again", path.display()));
    false
}
