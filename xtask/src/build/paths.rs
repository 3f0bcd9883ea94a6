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
    let work = ("--work-dir", Some(&*workspace.work));
    let cache = ("--cache-dir", Some(&*workspace.cache));
    let sdk = ("--sdk", request.sdk);
    for (flag, folder) in [work, cache, sdk] {
        if let Some(folder) = folder {
            require_usable(folder, &format!("pass {flag} with another folder"))?;
        }
    }
    let out = ("--out", Some(&*request.out));
    let objects = ("--objects", request.objects.as_deref());
    let fan_out = ("--fan-out", request.fan_out.as_deref());
    let legs = workspace.legs();
    for (flag, folder) in [out, objects, fan_out, cache, sdk] {
        if let Some(folder) = folder
            && path::absolute(folder)?.starts_with(&legs)
        {
            let legs = legs.display();
            return Err(usage_error!(
                "a build deletes what it finds in {legs}; pass {flag} with another folder"
            ));
        }
    }
    Ok(())
}

/// The tools resolve links, so the path behind a link counts too.
pub(super) fn require_usable(path: &Path, remedy: &str) -> Result<()> {
    let path = path::absolute(path)?;
    let real = path.ancestors().find_map(|folder| dunce::canonicalize(folder).ok());
    let is_special = |&letter: &char| SPECIAL.contains(letter) || letter.is_control();
    for path in [Some(path), real].into_iter().flatten() {
        let fault = match path.to_str().map(|text| text.chars().find(is_special)) {
            None => "its name is not UTF-8".to_owned(),
            Some(Some(found)) => format!("of the {found:?}"),
            Some(None) => continue,
        };
        return Err(usage_error!("CMake cannot use {}, because {fault}; {remedy}", path.display()));
    }
    Ok(())
}
