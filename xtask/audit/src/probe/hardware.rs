//! What the bundle computes on this machine's GPU, and what it leaves to the CPU.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::child::Question;
use super::device::Device;
use super::diagnosis::fit_on;
use super::installed::Member;
use super::log;
use super::picture::{Difference, Picture};
use super::session::{LOAD_LIMIT, Session};
use super::upscale::upscale;
use crate::backend::Driver;
use crate::binary::Kind;
use crate::formats::ProbeRecord;
use crate::host::console;
use crate::host::text::one_line;
use crate::host::usage::suggest;
use crate::model::Backend;
use crate::report::{Report, Rule};

/// On a scale of 0 to 255. Rounding alone gives about 0.1, though single samples can be far off.
const LARGEST_MEAN_DIFFERENCE: f64 = 2.0;

#[derive(Serialize)]
pub struct Probe {
    #[serde(flatten)]
    pub report: Report,
    pub devices: Vec<Device>,
    /// The name of the device that computed the picture.
    pub computed_on: Option<String>,
    /// Between that picture and the CPU's.
    pub difference: Option<Difference>,
    /// What shows that the bundle's backend works here, if anything does.
    #[serde(skip)]
    pub success: Option<String>,
}

impl Probe {
    pub(super) fn new(report: Report) -> Self {
        Self { report, devices: Vec::new(), computed_on: None, difference: None, success: None }
    }

    /// `sha256` is that of the asset that was probed.
    pub fn record(&self, sha256: String) -> ProbeRecord {
        let device = self.computing_device();
        ProbeRecord {
            sha256,
            passed: self.report.passed(),
            device: device.as_ref().map(Device::title).unwrap_or_default().to_owned(),
            cpu_fallbacks: self.device_of_leg().map(Device::cpu_fallbacks).unwrap_or_default(),
        }
    }

    pub(super) fn examine(&mut self, session: &Session, driver: &Driver) -> Result<()> {
        let Some(entry) = session.entry() else { return Ok(()) };
        self.list_devices(session, entry)?;
        if entry.binary.kind == Kind::Program && session.promise.project.upscales {
            self.upscale(session, entry)?;
        } else {
            self.multiply(session, entry, driver)?;
        }
        self.check_weight_types(entry, &session.promise.weight_types);
        Ok(())
    }

    /// A shared ggml says most about its devices, so it is asked if there is one.
    fn list_devices(&mut self, session: &Session, entry: &Member) -> Result<()> {
        const FLAG: &str = "--list-devices";
        let listing = if entry.binary.kind == Kind::Library && !session.is_binding() {
            session.devices_of(entry)?.map(Option::unwrap_or_default)
        } else if session.bundle.has_ggml(entry) {
            let plugins = session.plugin_paths(entry, &session.bundle.plugins(entry))?;
            session.ask(entry, Question::Devices { plugins, folder: entry.folder().to_owned() })?
        } else {
            let reason = format!("weight types, as ggml is linked into {}", entry.name);
            self.report.not_checked.push(reason);
            if !session.has_flag(entry, FLAG)? {
                return Ok(());
            }
            let outcome = session.finish(session.command(&entry.path, &[FLAG]), LOAD_LIMIT)?;
            outcome.map(|outcome| log::listed_devices(&outcome.stdout))
        };
        match listing {
            Ok(devices) => self.devices = devices,
            Err(failure) => self.error(entry, format!("cannot list its devices: {failure}")),
        }
        Ok(())
    }

    /// For a bundle that has no `sd-cli`, and so computes no picture.
    fn multiply(&mut self, session: &Session, entry: &Member, driver: &Driver) -> Result<()> {
        let backend = session.promise.backend;
        let Some(device) = self.device_of_leg().cloned() else {
            return self.fail(entry, format!("lists no {backend} device"));
        };
        let has_plugins = entry.binary.kind == Kind::Program || session.is_binding();
        let question = Question::Multiply {
            plugins: session.plugin_paths(entry, &session.bundle.plugins(entry))?,
            folder: has_plugins.then(|| entry.folder().to_owned()),
            device: device.name.clone(),
        };
        match session.ask::<Option<PathBuf>>(entry, question)? {
            Err(failure) => self.error(entry, format!("fails on {}: {failure}", device.name)),
            Ok(Some(_)) => self.succeed(&device, "multiplied two matrices correctly"),
            Ok(None)
                if driver.gpus.first().is_some_and(|gpu| fit_on(gpu, &self.report).is_none()) =>
            {
                self.error(entry, format!("has no code for {}", device.title()));
            }
            Ok(None) => {
                let check = "a computation, as that needs one of the project's models";
                self.report.not_checked.push(check.to_owned());
                self.succeed(&device, "is found, although no computation could be tried");
            }
        }
        Ok(())
    }

    fn succeed(&mut self, device: &Device, deed: &str) {
        let outcome = match device.backend() {
            Some(Backend::Cpu) => "the bundle is for the CPU, and works",
            _ => "the GPU works",
        };
        self.success = Some(format!("{outcome}: {} {deed}", device.title()));
    }

    fn upscale(&mut self, session: &Session, program: &Member) -> Result<()> {
        let backend = session.promise.backend;
        console::note("upscaling a picture");
        let upscaled = match upscale(session, program, false)? {
            Ok(upscaled) => upscaled,
            Err(failure) => {
                return self.fail(program, format!("asked to upscale a picture, it {failure}"));
            }
        };
        if self.devices.is_empty() {
            self.devices = log::logged_devices(&upscaled.log);
        }
        self.computed_on = log::computing_device(&upscaled.log).map(str::to_owned);
        match self.computing_device() {
            None => self.error(program, "its log does not name the backend that it used"),
            Some(used) if used.backend() != Some(backend) => {
                self.error(program, format!("computed on {}, not with {backend}", used.name));
            }
            Some(used) if backend == Backend::Cpu => self.succeed(&used, "computed a picture"),
            Some(used) => self.compare_with_cpu(session, program, &used, &upscaled.picture)?,
        }
        Ok(())
    }

    fn compare_with_cpu(
        &mut self,
        session: &Session,
        program: &Member,
        used: &Device,
        picture: &Picture,
    ) -> Result<()> {
        console::note("upscaling it again on the CPU");
        let reference = match upscale(session, program, true)? {
            Ok(reference) => reference,
            Err(failure) => {
                return self.fail(program, format!("asked to upscale on the CPU, it {failure}"));
            }
        };
        if !log::computing_device(&reference.log)
            .is_some_and(|name| name.eq_ignore_ascii_case("cpu"))
        {
            return self.fail(program, "cannot be made to use the CPU, so its picture is unproven");
        }
        let Difference { mean, .. } =
            *self.difference.insert(picture.difference(&reference.picture));
        if mean > LARGEST_MEAN_DIFFERENCE {
            let message = format!(
                "the GPU's picture differs from the CPU's by {mean:.1} of 255 on average, where \
                 {LARGEST_MEAN_DIFFERENCE} is allowed; its kernels compute wrongly here"
            );
            return self.fail(program, message);
        }
        self.succeed(used, "computed the same picture as the CPU");
        Ok(())
    }

    fn check_weight_types(&mut self, entry: &Member, required: &[String]) {
        let Some(device) =
            self.device_of_leg().filter(|device| !device.weight_types.is_empty()).cloned()
        else {
            if !required.is_empty() {
                self.report.not_checked.push(format!("the required types {}", required.join(", ")));
            }
            return;
        };
        for name in required {
            let mut types = device.weight_types.iter();
            let message = match types.find(|known| known.name.eq_ignore_ascii_case(name)) {
                Some(known) if known.supported => continue,
                Some(_) => format!(
                    "{} cannot multiply {name} weights, so such models would run on the CPU; \
                     patch ggml, or take {name} out of the leg's `weight_types`",
                    device.name
                ),
                None => {
                    let remedy = suggest(name, device.weight_types.iter().map(|known| &known.name));
                    format!("its ggml has no weight type {name}, which the leg requires; {remedy}")
                }
            };
            self.error(entry, message);
        }
    }

    fn computing_device(&self) -> Option<Device> {
        let name = self.computed_on.as_ref()?;
        let listed = self.devices.iter().find(|device| device.name.eq_ignore_ascii_case(name));
        Some(listed.cloned().unwrap_or_else(|| Device::named(name, "")))
    }

    /// The device that computed, or else the first, among those of the leg's backend.
    pub(super) fn device_of_leg(&self) -> Option<&Device> {
        let backend = self.report.promise.as_ref()?.backend;
        let candidates = self.devices.iter().filter(|device| device.backend() == Some(backend));
        candidates.min_by_key(|device| Some(&device.name) != self.computed_on.as_ref())
    }

    /// Ends a step with a fault of the bundle's, which is no failure of the tool's.
    fn fail(&mut self, file: &Member, message: impl Into<String>) -> Result<()> {
        self.error(file, message);
        Ok(())
    }

    fn error(&mut self, file: &Member, message: impl Into<String>) {
        self.report.error(Rule::Probe, &file.name, message);
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for device in self.devices.iter().filter(|device| device.backend().is_some()) {
            let weights = match &device.cpu_fallbacks()[..] {
                _ if device.weight_types.is_empty() => String::new(),
                [] => format!("; multiplies all {} weight types", device.weight_types.len()),
                names => format!("; cannot multiply the weight types {}", names.join(", ")),
            };
            let line = format!("{} {}{weights}", device.name, device.description);
            writeln!(formatter, "device: {}", one_line(&line))?;
        }
        if let Some(device) = &self.computed_on {
            writeln!(formatter, "The picture was computed on {device}.")?;
        }
        if let Some(Difference { mean, most }) = self.difference {
            writeln!(
                formatter,
                "It differs from the CPU's by {mean:.2} of 255 on average, and {most} at most."
            )?;
        }
        self.report.fmt(formatter)
    }
}
