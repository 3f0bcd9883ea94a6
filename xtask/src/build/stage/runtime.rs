//! Files that a GPU runtime opens by name, so that following dependencies does not find them.

use std::path::PathBuf;

use anyhow::Result;

use super::{Built, Planned, StagedFiles, closure};
use crate::backend::{DataFile, SdkKind};
use crate::host::{console, files};
use crate::model::Runtime;
use crate::model::tree::library_stem;

pub(super) fn add_files_opened_by_name(
    built: &Built<'_>,
    contents: &mut StagedFiles,
) -> Result<()> {
    let (leg, libraries) = (built.leg, &built.leg.promise.backend.description().libraries);
    let Some(sdk) = built.tools.sdk.as_ref().filter(|_| leg.promise.runtime == Runtime::Bundled)
    else {
        return Ok(());
    };
    for library in libraries.dlopened.iter().filter(|it| it.os == leg.promise.os) {
        // The required ones are part of the closure.
        let Some(loss) = library.optional_for else { continue };
        // The opener asks for the name without a version, which the SDK may not have.
        match files::matching_any(sdk.library_folders(), &format!("{}*", library.any_version))? {
            Some(from) => closure::add(built, contents, library.name, Planned::vendors(from))?,
            // The whole bundle has said so.
            None if leg.promise.profile.is_some() => {}
            None => console::warning(format!(
                "{} has no {}, so the bundle will {loss}",
                sdk.description(),
                library.name
            )),
        }
    }
    let Some(kernel_files) = SdkKind::of(sdk.backend).and_then(|kind| kind.kernel_files) else {
        return Ok(());
    };
    let is_library = |planned: &&Planned| planned.vendor_libraries.contains(&planned.from);
    let vendor_libraries: Vec<PathBuf> =
        contents.files.values().filter(is_library).map(|planned| planned.from.clone()).collect();
    for library in vendor_libraries {
        for DataFile { path, from, libraries } in
            kernel_files(&leg.promise, leg.leave_out_unused_hipblaslt, sdk, &library)?
        {
            let planned = contents.files.entry(path).or_insert(Planned::ours(from));
            planned.vendor_libraries.extend(libraries.iter().map(|it| library.with_file_name(it)));
        }
    }
    Ok(())
}

/// A runtime that is linked in shows in no import, and nor does the driver that it opens.
pub(super) fn note_static_runtime(built: &Built<'_>, contents: &mut StagedFiles) {
    let promise = &built.leg.promise;
    let runtime = promise.backend.description().libraries.static_runtime.as_ref();
    let Some((runtime, sdk)) = runtime.zip(built.tools.sdk.as_ref()) else { return };
    let mut names = contents.files.keys().chain(&contents.host_supplies);
    if !names.any(|name| library_stem(name).starts_with(runtime.stem)) {
        contents.host_supplies.insert((runtime.driver)(promise.os).to_owned());
        contents.linked_in.push(sdk.root.join(runtime.stem));
    }
}
