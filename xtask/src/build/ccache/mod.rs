//! How a build uses the compiler cache.

pub mod blind_spots;
pub(super) mod compiler_id;
mod hits;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

pub use self::hits::{Calls, HitRate, warn_of_lost_shards};

use super::{Build, BuildRequest};
use crate::host::{actions, console, process};
use crate::model::{Arch, Invocation, Os, Version};
use crate::toolchain::Store;
use crate::toolchain::ccache::{OLDEST, Release, on_path};
use crate::usage_error;

/// `None` if the build goes on without ccache. A shard cannot, since its only result is the cache.
pub(super) fn provide(request: &BuildRequest<'_>, store: &mut Store) -> Result<Option<PathBuf>> {
    let mut reason = match on_path() {
        Ok(program) => return Ok(Some(program)),
        Err(error) => format!("{error:#}"),
    };
    // A shard has `objects` too.
    let is_wanted = request.for_release || request.objects.is_some() || request.fan_out.is_some();
    let release = Release::new(request.config, Os::HOST, Arch::HOST);
    if is_wanted || store.has(&release) {
        match release.install(store) {
            Ok(program) => return Ok(Some(program)),
            Err(error) if process::was_interrupted() => return Err(error),
            Err(error) => {
                reason += &format!(", and the one in [tools] could not be installed: {error:#}")
            }
        }
    }
    let oldest = Version::new(&OLDEST);
    let remedy = format!("put ccache {oldest} or later on PATH, from your package manager");
    if request.shard.is_some() {
        return Err(usage_error!("--shard needs ccache, but {reason}; {remedy}"));
    }
    let tell = if is_wanted { console::warning } else { console::note };
    tell(format!(
        "building without a compiler cache, because {reason}, so every run compiles everything; {remedy}"
    ));
    Ok(None)
}

/// A release job saves its cache for the next night. Without the objects of earlier nights, the
/// cache takes less of GitHub's 10 GB.
pub(super) fn keep_only_what_was_used(build: &Build<'_>, invocation: &Invocation, since: Instant) {
    let Some(program) = &build.ccache else { return };
    if !actions::is_running() || !build.request.for_release {
        return;
    }
    // File times can be coarse.
    let unused = format!("{}s", since.elapsed().as_secs() + 2);
    let compiler = &invocation.environment["CCACHE_NAMESPACE"];
    let of_this_compiler = vec!["--evict-older-than", &unused, "--evict-namespace", compiler];
    // A new runner image takes up to three days to roll out, and until then a job may get either.
    let of_other_compilers = vec!["--evict-older-than", "4d"];
    for arguments in [of_this_compiler, of_other_compilers] {
        let mut command = build.tools.environment.apply(Command::new(program));
        command.envs(&invocation.environment).args(arguments);
        if let Err(error) = process::read(command) {
            console::warning(format!("the compiler cache keeps its old objects: {error:#}"));
        }
    }
}
