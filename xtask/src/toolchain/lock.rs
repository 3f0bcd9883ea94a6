//! Makes `targets.lock`, and tells whether it still fits the configuration.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::packages;
use crate::backend::Packages;
use crate::binary::Mapped;
use crate::config::{self, Config};
use crate::formats::{Lock, RemoteFile, SCHEMA};
use crate::host::package::{Link, Package, Part};
use crate::host::text::some_of;
use crate::host::{Workspace, console, digest, download, files, process};
use crate::model::Leg;

/// Writes the lock for `legs`, whatever this machine is. The other legs keep their entries, and a
/// failure leaves the old lock.
pub fn write(config: &Config, workspace: &Workspace, legs: &[&Leg]) -> Result<Lock> {
    let earlier = Lock::read(&config.root)?.unwrap_or_default();
    let packages = all(config, legs.iter().copied())?;
    // Every link comes first, so that a mistyped version fails before anything is downloaded.
    let links: Vec<_> = packages.iter().map(|package| locate(&**package)).collect::<Result<_>>()?;
    let mut lock = Lock { schema: SCHEMA, downloads: Vec::new() };
    let mut left_out = BTreeSet::new();
    for (package, links) in packages.iter().zip(links) {
        for (part, link) in package.parts().iter().zip(links) {
            if lock.get(&part.name).is_some() {
                continue;
            }
            let known = entry(&earlier, part).filter(|known| known.url == link.url);
            // The other systems' files are on the same site, and each would wait out its retries.
            if known.is_none() && left_out.contains(&package.folder()) {
                continue;
            }
            let file = match describe(&**package, part, link, known, workspace) {
                Err(error) if package.is_optional() && !process::was_interrupted() => {
                    console::warning(format!(
                        "{} is not locked, and builds skip a tool whose hash is unknown: {error:#}",
                        files::name(package.folder().as_ref())
                    ));
                    left_out.insert(package.folder());
                    continue;
                }
                file => file.with_context(|| format!("cannot lock {}", part.name))?,
            };
            if known.is_some_and(|known| known.sha256 != file.sha256) {
                console::warning(format!("{} was replaced since it was locked", file.url));
            }
            lock.downloads.push(file);
        }
    }
    let others = config.legs.iter().filter(|leg| legs.iter().all(|chosen| chosen.id != leg.id));
    for part in all(config, others)?.iter().flat_map(|package| package.parts()) {
        if lock.get(&part.name).is_none() {
            lock.downloads.extend(earlier.get(&part.name).cloned());
        }
    }
    lock.downloads.sort_by(|a, b| a.name.cmp(&b.name));
    lock.write(&config.root)?;
    Ok(lock)
}

/// How the lock is out of date, if there is one, and the legs whose SDK does not exist.
pub fn faults(config: &Config) -> Result<Vec<String>> {
    let packages = match all(config, &config.legs) {
        Ok(packages) => packages,
        Err(error) => return Ok(vec![format!("{error:#}")]),
    };
    let Some(lock) = Lock::read(&config.root)? else { return Ok(Vec::new()) };
    let mut absent = Vec::new();
    let mut changed = Vec::new();
    for package in &packages {
        for part in package.parts() {
            match lock.get(&part.name) {
                Some(file) if !part.allows(&file.sha256) => changed.push(part.name),
                None if !package.is_optional() => absent.push(part.name),
                _ => {}
            }
        }
    }
    let lists = [
        ("it lacks".to_owned(), absent),
        (format!("{} gives another hash for", config::FILE_NAME), changed),
    ];
    let faults = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(fact, names)| {
        format!("{} is out of date: {fact} {}; run `lock`", Lock::FILE_NAME, some_of(names))
    });
    Ok(faults.collect())
}

/// The packages of these legs, each once.
fn all<'a>(config: &Config, legs: impl IntoIterator<Item = &'a Leg>) -> Result<Packages> {
    let mut all = Vec::new();
    for leg in legs {
        let downloads = Vec::from_iter(&leg.downloads);
        all.extend(packages(config, leg, &downloads).with_context(|| format!("`{}`", leg.id))?);
    }
    let mut seen = BTreeSet::new();
    all.retain(|package| seen.insert(package.parts()));
    Ok(all)
}

/// A part's entry, unless the configuration now gives another hash.
pub(super) fn entry<'a>(lock: &'a Lock, part: &Part) -> Option<&'a RemoteFile> {
    lock.get(&part.name).filter(|file| part.allows(&file.sha256))
}

/// Asks the publisher, whose hashes must agree with the configured ones.
pub(super) fn locate(package: &dyn Package) -> Result<Vec<Link>> {
    let links = package.locate()?;
    for (part, Link { url, sha256, .. }) in package.parts().iter().zip(&links) {
        let Some(listed) = sha256 else { continue };
        ensure!(
            part.allows(listed),
            "{url} has SHA-256 {listed}, but {} says {}; correct `sha256`, or remove it",
            config::FILE_NAME,
            part.hashes.join(" or ")
        );
    }
    Ok(links)
}

/// Downloads a part into the cache, and measures it.
pub(super) fn fetch(
    package: &dyn Package,
    part: &Part,
    link: &Link,
    cache: &Path,
) -> Result<(PathBuf, RemoteFile)> {
    let path = package.fetch(part, link, &cache.join("downloads"))?;
    let sha256 = link.sha256.clone().map_or_else(|| digest::sha256_file(&path), Ok)?;
    let file = remote_file(part, link, path.metadata()?.len(), &sha256);
    Ok((path, file))
}

/// Downloads the file only if neither its publisher nor the earlier lock says enough.
fn describe(
    package: &dyn Package,
    part: &Part,
    link: Link,
    known: Option<&RemoteFile>,
    workspace: &Workspace,
) -> Result<RemoteFile> {
    let size = || link.size.map_or_else(|| download::size(&link.url), |size| Ok(Some(size)));
    if let Some(known) = known {
        let is_unchanged = match &link.sha256 {
            Some(listed) => listed.eq_ignore_ascii_case(&known.sha256),
            None => !part.hashes.is_empty() || size()?.is_none_or(|size| size == known.size),
        };
        if is_unchanged {
            return Ok(known.clone());
        }
    }
    if let Some(listed) = &link.sha256
        && let Some(size) = size()?
    {
        return Ok(remote_file(part, &link, size, listed));
    }
    console::note(format!("downloading {}", part.name));
    // All legs together download tens of gigabytes, most of it for other systems.
    let scratch = workspace.cache.join("locking");
    let _lock = files::lock(&scratch)?;
    let file = fetch(package, part, &link, &scratch).and_then(|(path, file)| {
        if link.sha256.is_none() && part.hashes.is_empty() {
            require_archive(&path, &link.url)?;
        }
        Ok(file)
    });
    files::remove(&scratch).and(file)
}

/// A proxy's error page has a hash too, and would then be the only file that a build accepts.
fn require_archive(path: &Path, url: &str) -> Result<()> {
    const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\x1f\x8b"];
    let bytes = Mapped::open(path)?;
    let is_archive = SIGNATURES.iter().any(|signature| bytes.starts_with(signature));
    ensure!(is_archive, "{url} sent something that is no archive; try again");
    Ok(())
}

fn remote_file(part: &Part, link: &Link, size: u64, sha256: &str) -> RemoteFile {
    RemoteFile {
        name: part.name.clone(),
        url: link.url.clone(),
        size,
        sha256: sha256.to_lowercase(),
    }
}
