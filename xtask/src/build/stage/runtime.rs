//! Files that a GPU runtime opens by name, so that following dependencies does not find them.

use std::path::PathBuf;

use anyhow::Result;

use super::{Built, Planned, StagedFiles, closure};
use crate::host::{console, files};
use crate::model::Runtime;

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
            Some(from) => closure::add(
                built,
                contents,
                library.name,
                Planned { vendor_library: Some(from.clone()), from },
            )?,
            None => console::warning(format!(
                "{} has no {}, so the bundle will {loss}",
                sdk.description(),
                library.name
            )),
        }
    }
    let Some(data) = &libraries.kernel_data else { return Ok(()) };
    let is_library = |planned: &&Planned| planned.vendor_library.as_ref() == Some(&planned.from);
    let vendor_libraries: Vec<PathBuf> =
        contents.files.values().filter(is_library).map(|planned| planned.from.clone()).collect();
    for library in vendor_libraries {
        for (path, from) in (data.files_of)(leg, &library)? {
            contents.files.insert(path, Planned { from, vendor_library: Some(library.clone()) });
        }
    }
    Ok(())
}
