//! Runs a bundle on this machine's GPU, and says why if the GPU stayed idle.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;
use serde::Serialize;

use super::diagnosis::{self, Diagnosis, Facts, Progress};
use super::drivers::{self, DRIVER_LIMIT};
use super::hardware::Probe;
use super::session::{LOAD_LIMIT, Session};
use super::{environment, foreign_platform, startup};
use crate::backend::{Driver, FoundGpu};
use crate::host::files;
use crate::host::text::one_line;
use crate::model::{Backend, Version};
use crate::report::{Report, Rule};
use crate::{studio, usage_error};

#[derive(Serialize)]
pub struct Examination {
    #[serde(flatten)]
    pub probe: Probe,
    /// The system, the GPUs, the driver and the variables that choose among them.
    machine: String,
    verdict: Diagnosis,
}

/// Goes on from an audit's `report` to the GPU. `is_clean` hides the libraries and layers that this
/// user has, as a release's probe must. The `variables` are laid over all others.
pub fn examine(
    path: &Path,
    report: Report,
    is_clean: bool,
    variables: &[(String, String)],
) -> Result<Examination> {
    let name = &files::name(path);
    if let Some(foreign) = foreign_platform(&report) {
        return Err(usage_error!("cannot probe {name}: {foreign}"));
    }
    let mut facts = Facts::default();
    facts.add_bundle(&report);
    let mut probe = Probe::new(report);
    // Unpacking would meet the same damage, or exceed the same limits, as the gate did.
    let is_damaged = path.is_file() && probe.report.has_error(Rule::Archive);
    let Some(promise) = probe.report.promise.clone().filter(|_| !is_damaged) else {
        probe.report.error(Rule::Probe, name, "cannot be probed: the archive itself is at fault");
        let nothing = Progress::Nothing;
        let environment = Default::default();
        facts.add_machine(&environment);
        let verdict =
            diagnosis::diagnose(Backend::Cpu, facts.clone(), &environment, nothing, |_| {
                Ok(nothing)
            })?;
        return Ok(Examination { probe, machine: describe_machine(&facts), verdict });
    };
    let mut session = Session::new(path, &promise)?;
    session.narrow_to_one_program();
    if !is_clean {
        session.environment.extend(environment::of_user());
        let folder = session.entry().map(|entry| entry.folder().to_owned()).unwrap_or_default();
        let has_runtime = session.bundle.members.iter().any(|member| studio::lends(&member.name));
        let borrows = promise.backend == Backend::Cuda && !has_runtime;
        session.search_in(&studio::library_folders(&folder, borrows))?;
    }
    session.environment.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));

    let driver = ask_driver(&session, is_clean)?;
    let mut fails_to_start = false;
    if driver.has_hung {
        probe.report.error(Rule::Probe, name, "was not run, because the GPU's driver hangs");
    } else if session.entry().is_none() && promise.project.name.is_empty() {
        let message = "cannot be probed: it has no program, and only its binding can load it";
        probe.report.error(Rule::Probe, name, message);
    } else if session.is_binding() || startup::check(&session, &mut probe.report)?.is_some() {
        probe.examine(&session, &driver)?;
    } else {
        // The gate excuses a program that cannot start without a driver. A probe does not.
        let message = "does not start on this machine, so it computed nothing";
        probe.report.error(Rule::Probe, name, message);
        fails_to_start = true;
    }

    add_run(&mut facts, &session, &probe, &driver);
    let machine = describe_machine(&facts);
    let environment = session.environment.clone();
    let reached = progress(&probe, &driver);
    let mut retry = |changed| -> Result<Progress> {
        session.environment = changed;
        let driver = ask_driver(&session, is_clean)?;
        let mut again = Probe::new(probe.report.clone());
        if !driver.has_hung {
            again.examine(&session, &driver)?;
        }
        Ok(progress(&again, &driver))
    };
    let verdict = diagnosis::diagnose(promise.backend, facts, &environment, reached, |changed| {
        let progress = retry(changed)?;
        // A retry leaves out the smoke tests, and so may get further without any change.
        let is_needless =
            fails_to_start && progress > reached && retry(environment.clone())? >= progress;
        Ok(if is_needless { reached } else { progress })
    })?;
    Ok(Examination { probe, machine, verdict })
}

fn ask_driver(session: &Session, is_clean: bool) -> Result<Driver> {
    let backend = session.promise.backend;
    if backend == Backend::Cpu {
        return Ok(Driver { gpus: drivers::gpus(&session.environment)?, ..Driver::default() });
    }
    // A release must not fail because a machine with many GPUs is slow to start them.
    let limit = if is_clean { LOAD_LIMIT } else { DRIVER_LIMIT };
    drivers::ask(backend, &session.environment, limit)
}

fn progress(probe: &Probe, driver: &Driver) -> Progress {
    match (&probe.success, driver.is_usable) {
        (Some(_), _) => Progress::Works,
        (None, true) => Progress::DriverFindsGpu,
        (None, false) => Progress::Nothing,
    }
}

/// Adds what the machine, the driver and the run have shown. `diagnosis/causes.toml` lists the facts.
fn add_run(facts: &mut Facts, session: &Session, probe: &Probe, driver: &Driver) {
    let report = &probe.report;
    facts.add_machine(&session.environment);
    facts.add_driver(driver, report, cuda_version(session, report).as_ref());
    let failures =
        report.findings.iter().filter(|found| [Rule::Run, Rule::Probe].contains(&found.rule));
    let mut lines =
        Vec::from_iter(failures.map(|found| format!("{} {}", found.file, found.message)));
    lines.extend(session.trouble.take());
    facts.set("output", lines.join("\n"));
    let names = session.bundle.members.iter().map(|member| member.name.as_str());
    facts.set("files", Vec::from_iter(names).join("\n"));
    facts.set("used", probe.device_of_leg().map_or("", |device| device.title()));
    facts.set("device_name", probe.computed_on.clone().unwrap_or_default());
    facts.set("summary", probe.success.clone().unwrap_or_default());
}

/// The toolkit that built the bundle. Without a release's record, its libraries give the major version.
fn cuda_version(session: &Session, report: &Report) -> Option<Version> {
    let record = report.record.as_ref().filter(|record| record.local_only.is_empty());
    if let Some(version) = record.and_then(|record| record.recipe.as_ref()?.get("toolchain")) {
        return Version::release_of(version);
    }
    let runtime = Regex::new(r"(?i)cu(?:dart|blas)(?:64_|\.so\.)(\d\d)").expect("it is valid");
    let mut needs = session.bundle.members.iter().flat_map(|member| &member.binary.needs);
    needs.find_map(|need| runtime.captures(&need.name)?[1].parse().ok())
}

fn describe_machine(facts: &Facts) -> String {
    let mut parts = vec![facts.get("system"), facts.get("gpus")];
    for (title, fact) in [("driver", "release"), ("CUDA", "cuda")] {
        parts.extend(facts.0.get(fact).map(|value| format!("{title} {value}")));
    }
    parts.extend(environment::suspects().iter().map(|name| facts.get(&format!("${name}"))));
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

/// A GPU of this machine that the bundle leaves to other profiles, if it serves none here.
pub fn gpu_outside_profile(report: &Report) -> Result<Option<FoundGpu>> {
    let Some(promise) = &report.promise else { return Ok(None) };
    if promise.profile.is_none() || !report.passed() {
        return Ok(None);
    }
    let mut driver = drivers::ask(promise.backend, &environment::of_user(), LOAD_LIMIT)?;
    let is_served = driver.gpus.iter().any(|gpu| diagnosis::fit_on(gpu, report).is_some());
    Ok(if is_served { None } else { driver.gpus.pop() })
}

impl fmt::Display for Examination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { probe, machine, verdict } = self;
        write!(formatter, "machine: {}\n{probe}\n\n{verdict}", one_line(machine))
    }
}
