//! Refuses folders in which a build would fail, or would harm what is not its own.

use std::path::{self, Path};

use anyhow::Result;

use super::BuildRequest;
use crate::toolchain::require_usable;
use crate::usage_error;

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
            && is_inside(&path::absolute(folder)?, &legs)
        {
            let legs = legs.display();
            return Err(usage_error!(
                "a build deletes what it finds in {legs}; pass {flag} with another folder"
            ));
        }
    }
    Ok(())
}

/// A link, `..` or another case can spell the same folder, so the file system is asked too.
fn is_inside(path: &Path, folder: &Path) -> bool {
    let real = path.ancestors().find_map(|existing| existing.canonicalize().ok());
    path.starts_with(folder)
        || real.zip(folder.canonicalize().ok()).is_some_and(|(path, top)| path.starts_with(top))
}
