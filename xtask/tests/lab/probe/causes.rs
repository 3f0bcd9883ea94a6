//! Every cause is reached by the facts of a machine that has it. Windows, WSL, macOS and AMD's GPUs
//! are only described here, in `machines.toml`.

use std::collections::{BTreeMap, BTreeSet};

use ggml_audit::probe::diagnosis::{Cause, Diagnosis, Environment, Facts, Progress, diagnose};
use serde::Deserialize;
use xtask::model::Backend;

use crate::harness::Project;

#[derive(Deserialize)]
struct Machine {
    /// Empty if no cause may be claimed.
    cause: String,
    /// What the verdict must show.
    #[serde(default)]
    says: String,
    /// The GPU works once this variable has changed, or this file is off the library path.
    cure: Option<String>,
    #[serde(default)]
    works: bool,
    #[serde(flatten)]
    facts: BTreeMap<String, String>,
}

#[test]
fn each_described_machine_gets_its_cause() {
    let all: BTreeMap<Backend, Vec<Machine>> =
        toml::from_str(include_str!("machines.toml")).unwrap();
    let mut reached = BTreeSet::new();
    for (&backend, machines) in &all {
        for machine in machines {
            let verdict = verdict_on(backend, machine);
            let name = match &verdict {
                Diagnosis::Cause { name, .. } => name.as_str(),
                _ => "",
            };
            assert_eq!(name, machine.cause, "{backend} {:?}", machine.facts);
            assert!(verdict.to_string().contains(&machine.says), "{verdict}");
            reached.insert((backend, name.to_owned()));
        }
    }
    for &backend in all.keys() {
        for Cause { name, .. } in Cause::all(backend) {
            let is_reached = |backend| reached.contains(&(backend, name.clone()));
            assert!(
                is_reached(backend) || is_reached(Backend::Cpu),
                "no machine has {backend} {name}"
            );
        }
    }
}

fn verdict_on(backend: Backend, machine: &Machine) -> Diagnosis {
    let mut facts = Facts::default();
    facts.set("system", "linux x64 6.8.0");
    facts.set("devices", "/dev/kfd, /dev/dri/renderD128");
    facts.set("/proc/bus/pci/devices", "");
    let mut environment = Environment::new();
    for (name, value) in &machine.facts {
        match name.strip_prefix('$') {
            Some(variable) => {
                environment.insert(variable.into(), value.into());
                facts.set(name, format!("{variable}={value}"));
            }
            None => facts.set(name, value),
        }
    }
    let folder = Project::empty();
    let mut cure = machine.cure.as_deref().unwrap_or_default();
    if cure.contains('.') {
        folder.write(cure, "");
        cure = "LD_LIBRARY_PATH";
        environment.insert(cure.into(), folder.path("").into());
    }
    let cure = std::ffi::OsStr::new(cure);
    let progress = |works| if works { Progress::Works } else { Progress::Nothing };
    let retry = |changed: Environment| Ok(progress(changed.get(cure) != environment.get(cure)));
    diagnose(backend, facts, &environment, progress(machine.works), retry).unwrap()
}
