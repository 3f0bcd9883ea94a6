//! Refuses folders in which a build would fail, or would harm what is not its own.

use std::path::{self, Path};

use anyhow::Result;

use super::BuildRequest;
use crate::usage_error;

/// CMake splits a path at `;`, and may then delete the folder that the first part names. The rest
/// are syntax to CMake, to Ninja, to ccache, in a search path or in the source's globs.
const SPECIAL: &str = if cfg!(windows) { ";$[]" } else { ";$[]*?\"\\|<>:" };

/// The source, `--out` and `--objects` may have any name: CMake never sees them, and ccache gets a URL.
pub(super) fn check(request: &BuildRequest<'_>) -> Result<()> {
    let workspace = request.workspace;
    let remedy = |flag| format!("pass {flag} with another folder");
    let (cache, sdk) = (("--cache-dir", Some(&*workspace.cache)), ("--sdk", request.sdk));
    for (flag, folder) in [("--work-dir", Some(&*workspace.work)), cache, sdk] {
        folder.map_or(Ok(()), |folder| require_usable(folder, &remedy(flag)))?;
    }
    let legs = workspace.legs();
    let results = [
        ("--out", Some(&*request.out)),
        ("--objects", request.objects.as_deref()),
        ("--fan-out", request.fan_out.as_deref()),
    ];
    for (flag, folder) in results.into_iter().chain([cache, sdk]) {
        if folder.map(path::absolute).transpose()?.is_some_and(|it| it.starts_with(&legs)) {
            let (legs, remedy) = (legs.display(), remedy(flag));
            return Err(usage_error!("a build deletes what it finds in {legs}; {remedy}"));
        }
    }
    Ok(())
}

/// The tools resolve links, so the path behind them counts too.
pub(super) fn require_usable(path: &Path, remedy: &str) -> Result<()> {
    let path = path::absolute(path)?;
    let real = path.ancestors().find_map(|folder| dunce::canonicalize(folder).ok());
    for path in [Some(path), real].into_iter().flatten() {
        let fault = match path.to_str() {
            None => Some("its name is not UTF-8".to_owned()),
            Some(text) => (text.chars().find(|&it| SPECIAL.contains(it) || it.is_control()))
                .map(|found| format!("of the {found:?}")),
        };
        if let Some(fault) = fault {
            let path = path.display();
            return Err(usage_error!("CMake cannot use {path}, because {fault}; {remedy}"));
        }
    }
    Ok(())
}
