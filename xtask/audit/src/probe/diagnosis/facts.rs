//! What is known about the machine, the bundle and the run, as texts that a cause can test.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crate::backend::{Driver, Fit, FoundGpu, cuda};
use crate::host::files;
use crate::host::text::{first_of, starts_with_any};
use crate::model::{Arch, Gfx, Os, Severity, Version};
use crate::probe::environment::Environment;
use crate::report::{Finding, Report, Rule};

/// The starts of the paths through which a program reaches a GPU.
const DEVICE_FILES: [&str; 5] =
    ["/dev/kfd", "/dev/dxg", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dri/renderD"];
/// An error of one of these rules can keep a bundle off the GPU on any machine. A library that
/// the gate misses is not among them, because this machine may have it.
const DECISIVE_RULES: [Rule; 6] = [
    Rule::Archive,
    Rule::Backend,
    Rule::GpuTarget,
    Rule::KernelData,
    Rule::Loadable,
    Rule::WrongCopy,
];

#[derive(Clone, Default)]
pub struct Facts(pub BTreeMap<String, String>);

impl Facts {
    /// Empty for a fact that is not known.
    pub fn get(&self, name: &str) -> String {
        match self.0.get(name) {
            None if name.starts_with('/') => files::read_text(name.as_ref()).unwrap_or_default(),
            value => value.cloned().unwrap_or_default(),
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    /// Replaces each `{name}` by that fact.
    pub fn fill(&self, template: &str) -> String {
        let pieces = template.split(['{', '}']).enumerate();
        pieces
            .map(|(index, text)| if index % 2 == 0 { text.into() } else { self.get(text) })
            .collect()
    }

    /// `system`, the variables, and the `devices` that exist, of which some may be `denied`.
    pub fn add_machine(&mut self, environment: &Environment) {
        let kernel = self.get("/proc/sys/kernel/osrelease");
        self.set("system", format!("{} {} {kernel}", Os::HOST, Arch::HOST).trim());
        for (name, value) in environment {
            let name = name.display();
            self.set(&format!("${name}"), format!("{name}={}", value.display()));
        }
        let entries = ["/dev", "/dev/dri"].map(|folder| files::list(Path::new(folder)));
        let entries = entries.into_iter().flatten().flatten().map(|path| files::slashed(&path));
        let mut devices =
            Vec::from_iter(entries.filter(|path| starts_with_any(path, &DEVICE_FILES)));
        self.set("devices", devices.join(", "));
        devices.retain(|path| {
            let opened = File::options().read(true).write(true).open(path);
            opened.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        });
        self.set("denied", devices.join(", "));
    }

    /// The `backend`, the targets that were `built`, and the first decisive error of the `gate`.
    pub fn add_bundle(&mut self, report: &Report) {
        if let Some(promise) = &report.promise {
            self.set("backend", promise.backend);
            self.set("built", first_of(&Vec::from_iter(&report.gpu_code.native), 24));
        }
        let is_decisive = |finding: &&Finding| {
            finding.severity == Severity::Error && DECISIVE_RULES.contains(&finding.rule)
        };
        if let Some(Finding { file, message, .. }) = report.findings.iter().find(is_decisive) {
            self.set("gate", format!("{file} {message}"));
        }
    }

    /// Adds the driver's facts, and how the bundle's code fits each GPU. `toolkit` is the SDK's version.
    pub fn add_driver(&mut self, driver: &Driver, report: &Report, toolkit: Option<&Version>) {
        self.0.extend(driver.facts.clone());
        let fit = |gpu: &FoundGpu| fit_on(gpu, report);
        let is_integrated = |gpu: &FoundGpu| gpu.gfx.as_ref().is_some_and(Gfx::is_integrated);
        let list = |is_listed: &dyn Fn(&FoundGpu) -> bool| {
            let listed = driver.gpus.iter().filter(|gpu| is_listed(gpu));
            Vec::from_iter(listed.map(FoundGpu::to_string)).join(", ")
        };
        self.set("gpus", list(&|_| true));
        self.set("integrated", list(&is_integrated));
        self.set("unserved", list(&|gpu| fit(gpu).is_none()));
        let best = driver.gpus.iter().position(|gpu| fit(gpu).is_some() && !is_integrated(gpu));
        if let Some(index) = best {
            self.set("best", index);
        }
        if let (Some(toolkit), Ok(supported)) = (toolkit, self.get("cuda").parse::<Version>()) {
            let (needed, words) = cuda::lowest_driver(toolkit, driver.gpus.first().and_then(fit));
            if supported < needed {
                self.set("lowest_driver", words);
            }
        }
    }
}

/// A GPU counts as served unless both its target and the bundle's code are known.
pub fn fit_on(gpu: &FoundGpu, report: &Report) -> Option<Fit> {
    let code = &report.gpu_code;
    let targets = report.promise.as_ref().and_then(|promise| promise.backend.targets());
    match targets.zip(gpu.gfx.as_ref()) {
        Some((targets, gfx)) if *code != Default::default() => (targets.fit)(code, gfx),
        _ => Some(Fit::Native),
    }
}
