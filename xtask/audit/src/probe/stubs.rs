//! Lets a GPU bundle start on a machine that has no GPU, with what the SDK has in its place.

use std::path::PathBuf;

use anyhow::Result;

use super::environment::is_from_gpu_stack;
use super::session::Session;
use crate::backend::cuda::STUB_FOLDER;
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::Os;

/// Supplies the driver and runtime libraries that the bundle leaves to the host and this machine
/// lacks. Returns a note if there were any.
pub fn supply(session: &mut Session, sdk_folders: &[PathBuf]) -> Result<Option<String>> {
    let members = &session.bundle.members;
    let Some(any_member) = members.first() else { return Ok(None) };
    let mut absent = session.absent_libraries(any_member, members.iter().collect())?;
    absent.retain(|name| is_from_gpu_stack(name, session.promise.runtime));
    let stubs = session.folder().join("driver");
    let mut supplied = Vec::new();
    let mut folders = Vec::new();
    for name in absent {
        if loader::provider(Os::HOST, &name) == Provider::Driver {
            let Some(stub) = driver_stub(sdk_folders, &name) else { continue };
            // The stub is libcuda.so, and the loader asks for libcuda.so.1.
            files::copy(&stub, &stubs.join(&name))?;
            folders.push(stubs.clone());
        } else {
            let Some(folder) = sdk_folders.iter().find(|folder| folder.join(&name).is_file())
            else {
                continue;
            };
            folders.push(folder.clone());
        }
        supplied.push(name);
    }
    session.search_in(&folders)?;
    Ok((!supplied.is_empty()).then(|| {
        format!("this machine has no {}, so the SDK's stub or copy was used", supplied.join(", "))
    }))
}

/// A file that lets a program start without the driver's library `name`: CUDA's stub, which
/// finds no device, or the Vulkan loader.
fn driver_stub(sdk_folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let unversioned = name.split_inclusive(".so").next()?;
    let candidates =
        |folder: &PathBuf| [folder.join(STUB_FOLDER).join(unversioned), folder.join(name)];
    sdk_folders.iter().flat_map(candidates).find(|path| path.is_file())
}
