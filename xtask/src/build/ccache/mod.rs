//! The compiler cache: the machine's if it is new enough, or else a pinned copy.

mod hits;
mod release;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

pub use self::hits::{HitRate, LOG, files_that_hit, hit_rate, warn_of_lost_shards};
pub(crate) use self::release::Release;
use super::toolchain::Store;
use super::{Build, BuildRequest, paths};
use crate::host::{actions, console, process};
use crate::model::{Arch, Invocation, Os, Version};
use crate::usage_error;

/// Before 4.7 it never hits for nvcc. On Windows only the pinned line is trusted with MSVC.
const OLDEST: [u32; 2] = if cfg!(windows) { [4, 13] } else { [4, 7] };

/// `None` if the build goes on without one. Only a shard cannot, since that is all that it fills.
pub(super) fn provide(request: &BuildRequest<'_>, store: &mut Store) -> Result<Option<PathBuf>> {
    let mut reason = match on_path() {
        Ok(program) => return Ok(Some(program)),
        Err(error) => format!("{error:#}"),
    };
    // A shard has `objects` too.
    let is_wanted = request.for_release || request.objects.is_some();
    let release = Release::new(request.config, Os::HOST, Arch::HOST);
    if is_wanted || store.has(&release) {
        match release.install(store).and_then(usable) {
            Ok(program) => return Ok(Some(program)),
            Err(error) if process::was_interrupted() => return Err(error),
            Err(error) => {
                reason += &format!(", and the pinned one could not be installed: {error:#}")
            }
        }
    }
    let remedy = format!("put ccache {} or later on PATH", Version::new(&OLDEST));
    if request.shard.is_some() {
        return Err(usage_error!("--shard needs ccache, but {reason}; {remedy}"));
    }
    let tell = if is_wanted { console::warning } else { console::note };
    tell(format!("building without a compiler cache, because {reason}; {remedy}"));
    Ok(None)
}

/// A release job saves its cache for the next night. Without the objects of earlier nights, it
/// takes less of GitHub's 10 GB.
pub(super) fn keep_only_what_was_used(build: &Build<'_>, invocation: &Invocation, since: Instant) {
    let is_saved =
        actions::is_running() && build.request.for_release && build.request.shard.is_none();
    let Some(program) = build.ccache.as_ref().filter(|_| is_saved) else { return };
    let mut command = build.tools.environment.apply(Command::new(program));
    command.envs(&invocation.environment);
    // File times can be coarse.
    command.args(["--evict-older-than", &format!("{}s", since.elapsed().as_secs() + 2)]);
    if let Err(error) = process::read(command) {
        console::warning(format!("the compiler cache keeps its old objects: {error:#}"));
    }
}

pub(super) fn on_path() -> Result<PathBuf> {
    usable(which::which("ccache").ok().context("ccache is not on PATH")?)
}

fn usable(program: PathBuf) -> Result<PathBuf> {
    paths::require_usable(&program, "move it")?;
    let version = version_of(&program)?;
    ensure!(
        version >= Version::new(&OLDEST),
        "{} is version {version}, which is too old",
        program.display()
    );
    Ok(program)
}

fn version_of(program: &Path) -> Result<Version> {
    let shell = Shell::new()?;
    let banner = process::read(cmd!(shell, "{program} --version"))?;
    let version = banner.split_whitespace().find_map(Version::release_of);
    version.with_context(|| format!("{} states no version", program.display()))
}
