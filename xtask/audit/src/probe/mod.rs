//! Runs a bundle: whether it starts on this machine, and what it computes on this machine's GPU.
//!
//! Nothing of the bundle is loaded into this process, so a crash in it is a finding.

pub mod child;
mod device;
pub mod diagnosis;
mod drivers;
mod emulator;
mod environment;
mod hardware;
mod installed;
mod linking;
mod log;
mod model;
mod old_processors;
mod picture;
mod session;
mod shim;
mod startup;
mod stubs;
mod upscale;
mod verdict;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::drivers::gpus_of_user;
use self::session::Session;
pub use self::verdict::{examine, gpu_outside_profile};
use crate::host::files;
use crate::model::{Arch, Os, Product};
use crate::report::{Report, Rule};

/// Adds to an audit's `report` whether the programs start and the plugins load. The libraries in
/// `sdk_folders` make up for a driver or a GPU runtime that this machine lacks.
pub fn start(path: &Path, sdk_folders: &[PathBuf], report: &mut Report) -> Result<()> {
    let obstacle = match (&report.promise, foreign_platform(report)) {
        (_, Some(foreign)) => foreign,
        // Unpacking would meet the same damage, or exceed the same limits, as the gate did.
        (Some(promise), _) if !report.has_error(Rule::Archive) => {
            if !promise.products().iter().any(String::is_empty) {
                return start_in(Session::new(path, promise)?, path, sdk_folders, report);
            }
            "it has no program, and only its binding can load it".to_owned()
        }
        _ => "the archive itself is at fault".to_owned(),
    };
    report.not_checked.push(format!("running it: {obstacle}"));
    Ok(())
}

fn start_in(
    mut session: Session,
    path: &Path,
    sdk_folders: &[PathBuf],
    report: &mut Report,
) -> Result<()> {
    if !sdk_folders.is_empty() {
        report.notes.extend(stubs::supply(&mut session, sdk_folders)?);
    }
    let started = startup::check(&session, report)?;
    if let (Some(library), Product::Library) = (started, session.promise.product) {
        linking::check(&session, library, report)?;
    }
    let reason = match started {
        None => "it did not start on this machine",
        Some(_) if Os::HOST != Os::Linux => "qemu-user emulates them only on Linux",
        Some(_) if !report.is_ours && files::name(path).contains("avx512") => {
            "its name asks for AVX-512, which qemu cannot emulate"
        }
        Some(_) => return old_processors::check(session, report),
    };
    report.not_checked.push(format!("running it on older processors: {reason}"));
    Ok(())
}

fn foreign_platform(report: &Report) -> Option<String> {
    let (os, arch) = report.promise.as_ref().map(|promise| (promise.os, promise.arch))?;
    ((os, arch) != (Os::HOST, Arch::HOST))
        .then(|| format!("it is for {os} {arch}, and this machine is {} {}", Os::HOST, Arch::HOST))
}
