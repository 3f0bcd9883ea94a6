//! Follows each binary's dependencies until nothing more is needed.

use anyhow::{Context, Result};

use super::{Built, Contents, StagedFile};
use crate::audit::loader::{self, Provider};
use crate::backend::Sdk;
use crate::binary::Binary;
use crate::host::files;
use crate::model::tree::file_name;
use crate::model::{Os, Runtime};

/// Adds a binary under the name that the loader asks for, which is why a bundle needs no symlinks.
pub(super) fn add(
    built: &Built<'_>,
    contents: &mut Contents,
    name: &str,
    staged: StagedFile,
) -> Result<()> {
    let os = built.asset.promise.os;
    let libraries = &built.asset.promise.backend.description().libraries;
    let layout = (libraries.layout)(os);
    let folder = if staged.vendor_libraries.is_empty() { layout.programs } else { layout.runtime };
    let from = staged.from.clone();
    if contents.files.insert(format!("{folder}{name}"), staged).is_some() {
        return Ok(());
    }
    let binary =
        Binary::read(&from)?.with_context(|| format!("{} is not a binary", from.display()))?;
    let linked = binary.needs.iter().map(|need| need.name.clone());
    let opened =
        loader::opened_at_run_time(os, name).into_iter().map(|usual| name_in_sdk(built, usual));
    for need in linked.chain(opened.collect::<Result<Vec<_>>>()?) {
        // Mach-O names carry a prefix such as @rpath/.
        let file_name = file_name(&need);
        match (loader::provider(os, &need), built.asset.promise.runtime) {
            (Provider::System, _) => {}
            (Provider::Driver, _) | (Provider::GpuRuntime, Runtime::Host)
                if !libraries.always_ships(os, file_name) =>
            {
                contents.host_supplies.insert(file_name.to_owned());
            }
            (provider, _) => {
                let found = find(built, file_name, provider)?.with_context(|| {
                    format!("{name} needs {need}, which neither the build nor its toolchain has")
                })?;
                // Windows ignores case, so the file's own name is used however an import spells it.
                let spelling =
                    if os == Os::Windows { files::name(&found.from) } else { file_name.to_owned() };
                add(built, contents, &spelling, found)?;
            }
        }
    }
    Ok(())
}

/// Some releases put their version into the name, as in `amd_comgr0713.dll`.
fn name_in_sdk(built: &Built<'_>, usual: String) -> Result<String> {
    let is_absent = |sdk: &&Sdk| sdk.library(Os::Windows, &usual).is_none();
    let Some((stem, sdk)) =
        usual.strip_suffix(".dll").zip(built.build.tools.sdk.as_ref().filter(is_absent))
    else {
        return Ok(usual);
    };
    let found = files::matching_any(sdk.library_folders(), &format!("{stem}*.dll"))?;
    Ok(found.map_or(usual, |path| files::name(&path)))
}

fn find(built: &Built<'_>, name: &str, provider: Provider) -> Result<Option<StagedFile>> {
    // CMake leaves a library beside whichever target it likes, under the link that is asked for.
    let mut built_here = built.cmake.outputs.iter().map(|output| output.with_file_name(name));
    if let Some(from) = built_here.find(|path| path.is_file()) {
        return Ok(Some(StagedFile::ours(from)));
    }
    let mut found =
        built.build.tools.sdk.as_ref().and_then(|sdk| sdk.library(built.asset.promise.os, name));
    // The compiler also searches the system, where a stray GPU runtime may be.
    if found.is_none() && !matches!(provider, Provider::GpuRuntime) {
        found = built.build.tools.compiler.runtime_library(name)?;
    }
    Ok(found.map(StagedFile::vendors))
}
