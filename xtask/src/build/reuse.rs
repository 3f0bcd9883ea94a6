//! Keeps a build folder from one run to the next only where Ninja can be trusted with it.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Build;
use super::source::Source;
use crate::host::{console, digest, files};
use crate::model::Invocation;
use crate::model::tree::file_name;

/// In the build folder. It is absent while a run is at work there, and so after one was killed.
const RECORD: &str = "sd-configuration";

/// A hash of how the folder is configured, less the version, which is all that a new tag changes.
/// CMake leaves behind whatever an earlier configuration generated.
pub(super) fn configuration(
    build: &Build<'_>,
    invocation: &Invocation,
    fingerprint: &str,
) -> Result<String> {
    let version = &build.request.leg.promise.project.defines;
    let mut facts = vec![fingerprint.to_owned()];
    for (name, value) in invocation.cache.iter().chain(&invocation.environment) {
        if !(version.contains_key(name)
            || name == "SOURCE_DATE_EPOCH"
            || name.starts_with("CCACHE"))
        {
            facts.push(format!("{name}={value}"));
        }
    }
    facts.extend(cmake_file_hashes(&build.source)?);
    Ok(digest::sha256(facts.join("\n").as_bytes()))
}

pub(super) fn cmake_file_hashes(source: &Source) -> Result<Vec<String>> {
    let is_cmake = |path: &str| file_name(path) == "CMakeLists.txt" || path.ends_with(".cmake");
    let hashes = source.hashes()?.iter().filter(|(path, _)| is_cmake(path));
    Ok(hashes.map(|(_, hash)| hash.clone()).collect())
}

/// Runs `work`, after emptying `folder` unless the last run had this configuration and ended in
/// order. A compile error and Ctrl-C are in order.
pub(super) fn in_folder<T>(
    folder: &Path,
    configuration: &str,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let record = folder.join(RECORD);
    let earlier = fs::read_to_string(&record).ok();
    files::remove(&record)?;
    if folder.exists() && earlier.as_deref() != Some(configuration) {
        console::note(match earlier {
            Some(_) => "starting afresh, since the compilers or the configuration changed",
            None => "starting afresh, since the last run did not end",
        });
        files::remove(folder)?;
    }
    let outcome = work();
    let recorded = files::write(&record, configuration);
    outcome.and_then(|value| recorded.map(|()| value))
}

/// Runs `work`, which alters a built folder and then restores it. Unless it succeeds, the next run
/// starts afresh.
pub(super) fn while_altered<T>(folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let record = folder.join(RECORD);
    let configuration = files::read_text(&record)?;
    files::remove(&record)?;
    let value = work()?;
    files::write(&record, configuration).map(|()| value)
}
