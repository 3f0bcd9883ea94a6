//! Files that a GPU runtime opens by name, so that following dependencies does not find them.

use std::path::PathBuf;

use anyhow::Result;

use super::{Built, Contents, StagedFile, closure};
use crate::backend::{DataFile, SdkKind};
use crate::host::files;
use crate::model::Runtime;
use crate::model::tree::library_stem;

pub(super) fn add_files_opened_by_name(built: &Built<'_>, contents: &mut Contents) -> Result<()> {
    let promise = &built.asset.promise;
    let libraries = &promise.backend.description().libraries;
    let (Some(sdk), Runtime::Bundled) = (&built.build.tools.sdk, promise.runtime) else {
        return Ok(());
    };
    for library in libraries.dlopened.iter().filter(|library| library.os == promise.os) {
        // The required libraries are part of the closure.
        let Some(feature) = library.optional_for else { continue };
        // The opener asks for the name without a version, which the SDK may not have.
        match files::matching_any(sdk.library_folders(), &format!("{}*", library.any_version))? {
            Some(from) => closure::add(built, contents, library.name, StagedFile::vendors(from))?,
            None => contents.left_out.push(format!(
                "{} has no {}, so the bundle does not serve {feature}",
                sdk.description(),
                library.name
            )),
        }
    }
    let Some(kernel_files) = SdkKind::of(sdk.backend).and_then(|kind| kind.kernel_files) else {
        return Ok(());
    };
    let is_library = |staged: &&StagedFile| staged.vendor_libraries.contains(&staged.from);
    let vendor_libraries: Vec<PathBuf> =
        contents.files.values().filter(is_library).map(|staged| staged.from.clone()).collect();
    for library in vendor_libraries {
        for DataFile { path, from, libraries } in kernel_files(promise, sdk, &library)? {
            let staged = contents.files.entry(path).or_insert(StagedFile::ours(from));
            staged
                .vendor_libraries
                .extend(libraries.iter().map(|name| library.with_file_name(name)));
        }
    }
    Ok(())
}

/// A runtime that is linked in shows in no import, and nor does the driver that it opens.
pub(super) fn note_static_runtime(built: &Built<'_>, contents: &mut Contents) {
    let promise = &built.asset.promise;
    let runtime = promise.backend.description().libraries.static_runtime.as_ref();
    let Some((runtime, sdk)) = runtime.zip(built.build.tools.sdk.as_ref()) else { return };
    let mut names = contents.files.keys().chain(&contents.host_supplies);
    if !names.any(|name| library_stem(name).starts_with(runtime.stem)) {
        contents.host_supplies.insert((runtime.driver)(promise.os).to_owned());
        contents.linked_in.push(sdk.root.join(runtime.stem));
    }
}
