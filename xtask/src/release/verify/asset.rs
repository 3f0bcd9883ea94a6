//! One asset: downloaded, compared with every hash that is stated for it, gated, and deleted again.

use std::path::Path;

use anyhow::Result;

use super::AssetReport;
use super::claims::Claims;
use crate::audit::gate::{self, Expected};
use crate::backend;
use crate::github::{Asset, GitHub, Release};
use crate::host::partial::Scratch;
use crate::host::usage::UsageError;
use crate::host::{console, files, process};
use crate::model::{ASSET_ENDINGS, Promise, Runtime};

pub fn verify(
    github: &GitHub,
    release: &Release,
    claims: &Claims,
    asset: &Asset,
) -> Result<AssetReport> {
    let _step = console::step(format!("Verifying {}", asset.name));
    let mut report =
        AssetReport { name: asset.name.clone(), size: asset.size, ..Default::default() };
    let scratch = Scratch::new()?;
    // The gate reads the label from the name.
    let path = scratch.path().join(files::name(Path::new(&asset.name)));
    match github.download(asset, &path) {
        Ok(sha256) => compare_hashes(claims, asset, sha256, &mut report),
        Err(error) if process::was_interrupted() => return Err(error),
        Err(error) => report.problems.push(format!("{error:#}")),
    }
    if backend::of_runtime_download(&asset.name).is_some() {
        report.not_checked.push("its contents: it is a GPU runtime, not a bundle".to_owned());
    } else if is_bundle(&asset.name) && report.sha256.is_some() {
        match audit(release, &path, claims.promise_of(&asset.name)) {
            // A release may also have assets for platforms that the gate does not know.
            Err(error) if error.is::<UsageError>() => report.not_checked.push(error.to_string()),
            outcome => report.gate = Some(outcome?),
        }
    }
    Ok(report)
}

fn compare_hashes(claims: &Claims, asset: &Asset, sha256: String, report: &mut AssetReport) {
    let digest = asset.sha256.iter().map(|digest| ("GitHub", digest));
    let stated: Vec<(&str, &String)> = digest.chain(claims.hashes_of(&asset.name)).collect();
    if stated.is_empty() {
        report.not_checked.push("its hash: neither GitHub nor the release states one".to_owned());
    }
    for (witness, hash) in stated.iter().filter(|(_, hash)| !hash.eq_ignore_ascii_case(&sha256)) {
        report.problems.push(format!("has SHA-256 {sha256}, but {witness} says {hash}"));
    }
    report.sha256 = Some(sha256);
}

fn audit(release: &Release, path: &Path, promise: Option<Promise>) -> Result<gate::Report> {
    let is_stated = promise.is_some();
    let report = gate::audit(path, &Expected { promise, ..Expected::default() })?;
    let inferred = match &report.promise {
        Some(promise) if !is_stated && report.record.is_none() => promise,
        _ => return Ok(report),
    };
    let platform = Some((inferred.os, inferred.backend));
    let mut names = release.assets.iter().map(|asset| &asset.name);
    let Some(runtime) = names.find(|name| backend::of_runtime_download(name) == platform) else {
        return Ok(report);
    };
    let promise = Some(Promise { runtime: Runtime::Host, ..inferred.clone() });
    let mut report = gate::audit(path, &Expected { promise, ..Expected::default() })?;
    let gap = format!("the GPU runtime: {runtime} must supply it, unpacked beside the programs");
    report.not_checked.push(gap);
    Ok(report)
}

pub fn is_bundle(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut endings = ASSET_ENDINGS.into_iter().chain([".whl"]);
    endings.any(|ending| name.ends_with(ending)) && !name.contains("source")
}
