//! Lets a GPU bundle start on a machine that has no GPU, with what the SDK has in its place.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::child::Question;
use super::environment::is_from_gpu_stack;
use super::session::Session;
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::Os;

/// Supplies the driver and runtime libraries that the bundle leaves to the host and this machine
/// lacks. Returns a note if there were any.
pub fn supply(session: &mut Session, sdk_folders: &[PathBuf]) -> Result<Option<String>> {
    let Session { bundle, promise, .. } = &*session;
    let needs = bundle.members.iter().flat_map(|member| &member.binary.needs);
    let from_host = needs.map(|need| need.name.clone());
    let from_host =
        BTreeSet::from_iter(from_host.filter(|it| is_from_gpu_stack(it, promise.runtime)));
    let Some(member) = bundle.members.first().filter(|_| !from_host.is_empty()) else {
        return Ok(None);
    };
    let question = Question::Absent(from_host.into_iter().collect());
    let absent: Vec<String> = session.ask(member, question)?.unwrap_or_default();

    let (stubs, mut supplied) = (session.folder().join("driver"), Vec::new());
    for name in absent {
        if loader::provider(Os::HOST, &name) == Provider::Driver {
            let Some(stub) = driver_stub(sdk_folders, &name) else { continue };
            // The stub is libcuda.so, and the loader asks for libcuda.so.1.
            files::copy(&stub, &stubs.join(&name))?;
            session.search_in(&stubs)?;
        } else {
            let Some(folder) = sdk_folders.iter().find(|folder| folder.join(&name).is_file())
            else {
                continue;
            };
            session.search_in(folder)?;
        }
        supplied.push(name);
    }
    Ok((!supplied.is_empty()).then(|| {
        format!("this machine has no {}, so the SDK's stub or copy was used", supplied.join(", "))
    }))
}

/// A file that lets a program start without the driver's library `name`: CUDA's stub, which
/// finds no device, or the Vulkan loader.
fn driver_stub(sdk_folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let unversioned = name.split_inclusive(".so").next()?;
    let candidates = |folder: &PathBuf| [folder.join("stubs").join(unversioned), folder.join(name)];
    sdk_folders.iter().flat_map(candidates).find(|path| path.is_file())
}
