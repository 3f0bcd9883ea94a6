//! Makes a leg's profiles from the objects of its one compile.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::cmake::Log;
use super::finish::{self, Finished};
use super::stage::Built;
use super::toolchain::Tools;
use super::{Build, BuildRequest, Outcome};
use crate::backend::{GpuCode, GpuCompiler, Pruner};
use crate::binary::Mapped;
use crate::host::{console, process};
use crate::model::{AssetSpec, Os};
use crate::plan::PlannedLeg;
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

/// A profile that fails costs neither the whole bundle nor the other profiles.
pub(super) fn finish_all(whole: &Built<'_>, log: &mut Log, outcome: &mut Outcome) {
    for asset in &whole.build.profiles {
        let built = Built { asset, ..*whole };
        let made = match pruner(asset, &whole.build.tools).zip(asset.promise.code()) {
            Some(((pruner, program), code)) => {
                finish_pruned(&built, &Pruning { pruner, program, code }, log)
            }
            None => Ok(finish::finish(&built)),
        };
        let can_go_on = made.is_ok() && !process::was_interrupted();
        match made.flatten().with_context(|| format!("cannot make {}", asset.title())) {
            Ok(finished) => outcome.assets.push(finished),
            Err(error) => outcome.failures.push(error),
        }
        if !can_go_on {
            return;
        }
    }
}

fn pruner(asset: &AssetSpec, tools: &Tools) -> Option<(&'static Pruner, PathBuf)> {
    let pruner = GpuCompiler::of(asset.promise.backend)?.pruner.as_ref()?;
    Some((pruner, tools.sdk.as_ref()?.root.join("bin").join(Os::HOST.executable(pruner.program))))
}

struct Pruning {
    pruner: &'static Pruner,
    program: PathBuf,
    /// The GPU code that is to stay.
    code: GpuCode,
}

/// The outer error means that the build folder could not be restored.
fn finish_pruned(built: &Built<'_>, pruning: &Pruning, log: &mut Log) -> Result<Result<Finished>> {
    let &Built { build, asset, cmake, .. } = built;
    let objects = Vec::from_iter(cmake.objects.keys().map(|object| cmake.folder.join(object)));
    let step = console::step(format!("Pruning and linking {}", asset.title()));
    let pruned = objects.par_iter().try_for_each(|object| pruning.replace(build, object));
    let linked = pruned.and_then(|()| cmake.remove_linked()).and_then(|()| cmake.link(log));
    drop(step);
    let finished = linked.and_then(|()| finish::finish(built));
    for object in objects.iter().filter(|object| original_of(object).exists()) {
        fs::rename(original_of(object), object)?;
    }
    Ok(finished)
}

impl Pruning {
    /// The pruned object takes the original's place and time, so that Ninja links it without compiling.
    fn replace(&self, build: &Build<'_>, object: &Path) -> Result<()> {
        let arguments = (self.pruner.arguments)(&Mapped::open(object)?, &self.code);
        let arguments = arguments.with_context(|| format!("cannot read {}", object.display()))?;
        if arguments.is_empty() {
            return Ok(());
        }
        let original = original_of(object);
        fs::rename(object, &original)?;
        let mut command = build.tools.environment.apply(Command::new(&self.program));
        command.args(arguments).arg(&original).arg("-o").arg(object);
        process::read(command)?;
        let modified = original.metadata()?.modified()?;
        Ok(File::options().write(true).open(object)?.set_modified(modified)?)
    }
}

/// Where an unpruned object waits. It keeps its extension, in case the pruner looks at that.
fn original_of(object: &Path) -> PathBuf {
    object.with_extension("whole").with_added_extension(object.extension().unwrap_or_default())
}
