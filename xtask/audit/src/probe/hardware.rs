//! What the bundle computes on this machine's GPU, and what it leaves to the CPU.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::child::Question;
use super::device::{self, Device};
use super::installed::Member;
use super::log;
use super::picture::{Difference, Picture};
use super::session::Session;
use super::upscale::Upscaler;
use crate::binary::Kind;
use crate::formats::ProbeRecord;
use crate::host::console;
use crate::host::table::Table;
use crate::host::usage::suggest;
use crate::model::{Backend, Product};
use crate::report::{Finding, Report, Rule};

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
}

impl Probe {
    pub(super) fn new(report: Report) -> Self {
        Self { report, devices: Vec::new(), computed_on: None, difference: None }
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

    /// `entry` is `sd-cli` or the library, and is known to start.
    pub(super) fn examine(&mut self, session: &Session, entry: &Member) -> Result<()> {
        match session.promise.product {
            Product::Programs if session.promise.project.upscales => {
                self.ask_ggml(session, entry)?;
                self.compute(session, entry)?;
            }
            Product::Programs => {
                let check = "a computation, as that needs one of the project's models";
                self.report.not_checked.push(check.to_owned());
                self.ask_ggml(session, entry)?;
                self.require_device(entry, session.promise.backend);
            }
            Product::Library => self.ask_library(session, entry)?,
        }
        self.check_weight_types(entry, &session.promise.weight_types);
        Ok(())
    }

    fn ask_library(&mut self, session: &Session, library: &Member) -> Result<()> {
        self.report.not_checked.push("the picture, as a library has no sd-cli".to_owned());
        // The start-up check has already reported a library that cannot list its devices.
        let Ok(Some(devices)) = session.devices_of(library)? else {
            return Ok(());
        };
        self.devices = devices;
        self.require_device(library, session.promise.backend);
        Ok(())
    }

    fn require_device(&mut self, entry: &Member, backend: Backend) {
        if self.device_of_leg().is_none() {
            self.error(entry, format!("finds no {backend} device; {}", self.remedy(backend)));
        }
    }

    fn ask_ggml(&mut self, session: &Session, entry: &Member) -> Result<()> {
        let is_ggml = |member: &&Member| {
            member.binary.kind == Kind::Library
                && member.binary.exports_function("ggml_backend_dev_count")
        };
        if !session.bundle.closure(entry).iter().any(is_ggml) {
            let reason = format!("weight types, as ggml is linked into {}", entry.name);
            self.report.not_checked.push(reason);
            return Ok(());
        }
        console::note("asking ggml for its devices");
        let plugins = session.bundle.plugins(entry);
        let plugins = plugins.iter().map(|plugin| session.plugin_path(entry, plugin));
        match session.ask(entry, Question::Devices { plugins: plugins.collect::<Result<_>>()? })? {
            Ok(devices) => self.devices = devices,
            Err(failure) => self.error(entry, format!("ggml cannot list its devices: {failure}")),
        }
        Ok(())
    }

    fn compute(&mut self, session: &Session, program: &Member) -> Result<()> {
        let upscaler = Upscaler::new(session, program)?;
        let backend = session.promise.backend;
        match upscaler.list_devices()? {
            Ok(devices) => self.note_devices(devices),
            Err(failure) => self.error(program, failure),
        }
        console::note("upscaling a picture");
        let upscaled = match upscaler.on_default_device()? {
            Ok(upscaled) => upscaled,
            Err(failure) => {
                return self.fail(program, format!("asked to upscale a picture, it {failure}"));
            }
        };
        self.note_devices(log::logged_devices(&upscaled.log));
        self.computed_on = log::computing_device(&upscaled.log).map(str::to_owned);
        match self.computing_device() {
            None => self.error(program, "its log does not name the backend that it used"),
            Some(used) if used.backend() != Some(backend) => {
                let message = format!("computed on {}, not with {backend}", used.name);
                self.error(program, format!("{message}; {}", self.remedy(backend)));
            }
            Some(_) if backend == Backend::Cpu => {}
            Some(_) => self.compare_with_cpu(&upscaler, program, &upscaled.picture)?,
        }
        Ok(())
    }

    fn compare_with_cpu(
        &mut self,
        upscaler: &Upscaler,
        program: &Member,
        picture: &Picture,
    ) -> Result<()> {
        console::note("upscaling it again on the CPU");
        let reference = match upscaler.on_cpu()? {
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
            self.error(program, message);
        }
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

    /// The first source that names any devices is the most detailed.
    fn note_devices(&mut self, devices: Vec<Device>) {
        if self.devices.is_empty() {
            self.devices = devices;
        }
    }

    fn computing_device(&self) -> Option<Device> {
        let name = self.computed_on.as_ref()?;
        let listed = self.devices.iter().find(|device| device.name.eq_ignore_ascii_case(name));
        Some(listed.cloned().unwrap_or_else(|| Device::named(name, "")))
    }

    /// The device that computed, or else the first, among those of the leg's backend.
    fn device_of_leg(&self) -> Option<&Device> {
        let backend = self.report.promise.as_ref()?.backend;
        let candidates = self.devices.iter().filter(|device| device.backend() == Some(backend));
        candidates.min_by_key(|device| Some(&device.name) != self.computed_on.as_ref())
    }

    fn remedy(&self, backend: Backend) -> String {
        match self.device_of_leg() {
            Some(device) => format!("{} is there, so run sd-cli with -v to see why", device.name),
            None => format!("check that this machine has a {backend} GPU and its driver"),
        }
    }

    /// Ends a step with a fault of the bundle's, which is no failure of the tool's.
    fn fail(&mut self, file: &Member, message: impl Into<String>) -> Result<()> {
        self.error(file, message);
        Ok(())
    }

    fn error(&mut self, file: &Member, message: impl Into<String>) {
        self.report.findings.push(Finding::error(Rule::Probe, &file.name, message));
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.devices.is_empty() {
            let mut table = Table::new(&["device", "description"]);
            self.devices.iter().for_each(|device| table.row([&device.name, &device.description]));
            writeln!(formatter, "{table}\n")?;
        }
        if let Some(table) = device::weight_table(&self.devices) {
            writeln!(formatter, "{table}\n")?;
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
