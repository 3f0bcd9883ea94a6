//! Where CMake builds a leg. On Windows, that path must be short.

use std::path::PathBuf;

use anyhow::Result;

use crate::backend::SdkKind;
use crate::host::{Workspace, digest};
use crate::model::{Backend, Leg, Os};
use crate::studio::LONGEST_WINDOWS_PATH;
use crate::usage_error;

/// How far below a build folder CMake's trial of MSVC reaches. `rc.exe` fails beyond the limit.
const TRIAL_DEPTH: usize = 96;

/// Fails if the compilers of this machine could not reach the files in it.
pub fn of(workspace: &Workspace, leg: &Leg) -> Result<PathBuf> {
    on(Os::HOST, workspace, &leg.id, leg.promise.backend)
}

fn on(host: Os, workspace: &Workspace, leg_id: &str, backend: Backend) -> Result<PathBuf> {
    if host != Os::Windows {
        return Ok(workspace.folder_of(leg_id).join("build"));
    }
    let folder = workspace.folder_of(&digest::sha256(leg_id.as_bytes())[..6]);
    let longest = folder.to_string_lossy().encode_utf16().count() + depth(backend);
    if longest > LONGEST_WINDOWS_PATH {
        return Err(usage_error!(
            "building `{leg_id}` in {} takes paths of {longest} characters, and Windows allows \
             {LONGEST_WINDOWS_PATH}; pass --work-dir with a shorter folder",
            workspace.work.display()
        ));
    }
    Ok(folder)
}

fn depth(backend: Backend) -> usize {
    SdkKind::of(backend).and_then(|kind| kind.nested_build).map_or(0, |folder| folder.len() + 1)
        + TRIAL_DEPTH
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::usage::UsageError;

    const LEG: &str = "windows-x64-vulkan";

    /// As Actions checks a repository out.
    fn checkout(name: &str) -> Workspace {
        let work = PathBuf::from(format!(r"D:\a\{name}\{name}\target\sd"));
        Workspace { cache: work.join("cache"), work }
    }

    #[test]
    fn a_longer_name_fits_and_one_that_does_not_is_refused() {
        let folder =
            |length, backend| on(Os::Windows, &checkout(&"n".repeat(length)), LEG, backend);
        assert!(folder(29, Backend::Vulkan).is_ok() && folder(30, Backend::Cpu).is_ok());
        let error = folder(30, Backend::Vulkan).unwrap_err();
        assert!(error.is::<UsageError>() && error.to_string().contains("--work-dir"));
    }
}
