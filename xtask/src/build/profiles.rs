//! Makes a leg's profiles from the objects of its one compile.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::BuildRequest;
use super::cmake::Log;
use super::stage::Built;
use crate::backend::{GpuCompiler, Pruner};
use crate::binary::Mapped;
use crate::host::{console, process};
use crate::model::{AssetSpec, Os};
use crate::plan::PlannedLeg;
use crate::toolchain::Tools;
use crate::usage_error;

/// The profiles that this machine can make. A missing pruner is reported now, not after compiling.
pub(super) fn feasible(
    request: &BuildRequest<'_>,
    planned: &PlannedLeg,
    tools: &Tools,
) -> Result<Vec<AssetSpec>> {
    if request.shard.is_some() || planned.profiles().is_empty() {
        return Ok(Vec::new());
    }
    if let Some((pruner, path)) = pruner(planned.whole_bundle(), tools)
        && !path.is_file()
    {
        let lack =
            format!("the profiles need {}, which is not at {}", pruner.program, path.display());
        if request.for_release {
            return Err(usage_error!("{lack}; install it, or remove the leg's `profiles`"));
        }
        console::warning(format!("{lack}, so only the whole bundle is made"));
        return Ok(Vec::new());
    }
    Ok(planned.profiles().to_vec())
}

fn pruner(asset: &AssetSpec, tools: &Tools) -> Option<(&'static Pruner, PathBuf)> {
    let pruner = GpuCompiler::of(asset.promise.backend)?.pruner.as_ref()?;
    Some((pruner, tools.sdk.as_ref()?.root.join("bin").join(Os::HOST.executable(pruner.program))))
}

/// Links the programs again with only the profile's GPU code, if the backend can take code out.
pub(super) fn prune(built: &Built<'_>, log: &mut Log) -> Result<()> {
    let &Built { build, asset, cmake, .. } = built;
    let Some(((pruner, program), code)) = pruner(asset, &build.tools).zip(asset.promise.code())
    else {
        return Ok(());
    };
    console::note(format!("pruning and linking {}", asset.title()));
    let objects = Vec::from_iter(cmake.objects.keys().map(|name| cmake.folder.join(name)));
    objects.into_par_iter().try_for_each(|object| {
        // Every profile is pruned from the whole object, whose copy keeps the extension for the pruner.
        let whole = object
            .with_extension("whole")
            .with_added_extension(object.extension().unwrap_or_default());
        let original = if whole.exists() { &whole } else { &object };
        let arguments = (pruner.arguments)(&Mapped::open(original)?, &code)
            .with_context(|| format!("cannot read {}", object.display()))?;
        if arguments.is_empty() {
            return Ok(());
        }
        if !whole.exists() {
            fs::rename(&object, &whole)?;
        }
        let mut command = build.tools.environment.apply(Command::new(&program));
        command.args(arguments).arg(&whole).arg("-o").arg(&object);
        process::read(command)?;
        // With the whole object's time, Ninja links the pruned object without compiling.
        let modified = whole.metadata()?.modified()?;
        anyhow::Ok(File::options().write(true).open(&object)?.set_modified(modified)?)
    })?;
    cmake.remove_linked()?;
    cmake.link(log)
}
