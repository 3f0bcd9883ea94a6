//! Runs a bundle: whether it starts on this machine, and what it computes on this machine's GPU.
//!
//! Nothing of the bundle is loaded into this process, so a crash in it is a finding.

pub mod child;
mod device;
mod emulator;
mod environment;
mod hardware;
mod installed;
mod log;
mod model;
mod old_processors;
mod picture;
mod session;
mod shim;
mod startup;
mod stubs;
mod upscale;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::hardware::Probe;
use self::session::Session;
use crate::host::files;
use crate::model::{Arch, Os, Promise};
use crate::report::{Finding, Report, Rule};
use crate::usage_error;

/// Adds to an audit's `report` whether the programs start and the plugins load. The libraries in
/// `sdk_folders` make up for a driver or a GPU runtime that this machine lacks.
pub fn start(path: &Path, sdk_folders: &[PathBuf], report: &mut Report) -> Result<()> {
    if let Some(obstacle) = obstacle(report) {
        report.not_checked.push(format!("running it: {obstacle}"));
        return Ok(());
    }
    let mut session = session(path, report, &[])?;
    if !sdk_folders.is_empty() {
        report.notes.extend(stubs::supply(&mut session, sdk_folders)?);
    }
    let reason = match startup::check(&session, report)? {
        None => "it did not start on this machine",
        Some(_) if Os::HOST != Os::Linux => "qemu-user emulates them only on Linux",
        Some(_) if !report.is_ours && files::name(path).contains("avx512") => {
            "its name asks for AVX-512, which qemu cannot emulate"
        }
        Some(entry) => return old_processors::check(&session, entry, report),
    };
    report.not_checked.push(format!("running it on older processors: {reason}"));
    Ok(())
}

/// Goes on from an audit's `report` to the GPU. `variables` are given to the bundle's programs.
pub fn on_hardware(
    path: &Path,
    mut report: Report,
    variables: &[(String, String)],
) -> Result<Probe> {
    if let Some(foreign) = foreign_platform(&report) {
        return Err(usage_error!("cannot probe {}: {foreign}", path.display()));
    }
    if let Some(obstacle) = obstacle(&report) {
        let message = format!("cannot be probed: {obstacle}");
        report.findings.push(Finding::error(Rule::Probe, files::name(path), message));
        return Ok(Probe::new(report));
    }
    let session = session(path, &report, variables)?;
    let mut probe = Probe::new(report);
    match startup::check(&session, &mut probe.report)? {
        Some(entry) => probe.examine(&session, entry)?,
        // The gate excuses a program that cannot start without a driver. A probe does not.
        None => probe.report.findings.push(Finding::error(
            Rule::Probe,
            files::name(path),
            "does not start on this machine, so it computed nothing",
        )),
    }
    Ok(probe)
}

/// A GPU of this machine that the bundle leaves to other profiles, if it serves none here.
pub fn gpu_outside_profile(report: &Report) -> Result<Option<String>> {
    let is_profile = |promise: &&Promise| promise.profile.is_some() && report.passed();
    let Some(promise) = report.promise.as_ref().filter(is_profile) else { return Ok(None) };
    let gpus = (promise.backend.description().devices.find)()?;
    if gpus.iter().any(|gpu| promise.fit(&gpu.gfx).is_some()) {
        return Ok(None);
    }
    Ok(gpus.last().map(|gpu| format!("{} ({})", gpu.name, gpu.gfx)))
}

fn session(path: &Path, report: &Report, variables: &[(String, String)]) -> Result<Session> {
    let promise = report.promise.as_ref().expect("a report without a promise is an obstacle");
    Session::new(path, promise, variables)
}

/// Why the bundle cannot even be tried here.
fn obstacle(report: &Report) -> Option<String> {
    foreign_platform(report).or_else(|| match &report.promise {
        // Unpacking would meet the same damage, or exceed the same limits, as the gate did.
        Some(promise) if !report.has_error(Rule::Archive) => {
            let is_binding = promise.products().iter().any(String::is_empty);
            is_binding.then(|| "it has no program, and only its binding can load it".into())
        }
        _ => Some("the archive itself is at fault".into()),
    })
}

fn foreign_platform(report: &Report) -> Option<String> {
    let (os, arch) = report.promise.as_ref().map(|promise| (promise.os, promise.arch))?;
    ((os, arch) != (Os::HOST, Arch::HOST))
        .then(|| format!("it is for {os} {arch}, and this machine is {} {}", Os::HOST, Arch::HOST))
}
