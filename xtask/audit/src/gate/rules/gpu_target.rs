//! A promised GPU target that the compiled kernels lack.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Bundle, Remark, Rule};
use crate::backend::{Fit, GpuCode, ShippedFile, Targets};
use crate::model::{Gfx, Promise};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let Some(targets) = bundle.promise.backend.targets() else { return Vec::new() };
    let mut remarks = Vec::new();
    let promised = &bundle.promise.gfx;
    if promised.is_empty() {
        remarks.push(Remark::NotChecked(
            "GPU targets and their kernel data: name them with --gfx".to_owned(),
        ));
    }
    for (path, binary) in &bundle.loaded {
        let file = bundle.contents.file(path, binary);
        let Some(units) = (targets.read)(&file) else { continue };
        let faults = match bundle.is_vendor(path) {
            true => vendor_faults(targets, promised, path, units),
            false => units.collect::<Result<Vec<_>>>().map(|units| {
                let mut faults = own_faults(targets, promised, &file, &units);
                faults.extend(pruning_fault(targets, &bundle.promise, &file, &units));
                faults
            }),
        };
        let faults =
            faults.unwrap_or_else(|error| vec![format!("its {error:#}; build or fetch it again")]);
        remarks.extend(faults.into_iter().map(|fault| Rule::GpuTarget.error(path, fault)));
    }
    remarks
}

/// Every target for which the backend has any code. [`check`] reports damaged units.
pub fn code_built(bundle: &Bundle<'_>) -> GpuCode {
    let mut code = GpuCode::default();
    let Some(targets) = bundle.promise.backend.targets() else { return code };
    let units = bundle.backend_files().into_iter().filter_map(|file| (targets.read)(&file));
    for unit in units.flatten().flatten() {
        code.native.extend(unit.native);
        code.portable.extend(unit.portable);
    }
    code
}

/// We compile every source file for every target, and one gap crashes the operations in it.
fn own_faults(
    targets: &Targets,
    promised: &[Gfx],
    file: &ShippedFile<'_>,
    units: &[GpuCode],
) -> Vec<String> {
    let Targets { unit_name, variable, fit, .. } = targets;
    if units.is_empty() {
        return vec![format!("has a section for kernels, but no {unit_name} in it; build again")];
    }
    let total = units.len();
    let built: BTreeSet<&str> =
        units.iter().flat_map(|unit| &unit.native).map(String::as_str).collect();
    let built = if built.is_empty() { "none".to_owned() } else { Vec::from_iter(built).join(", ") };
    let lacking = |gfx| units.iter().filter(|unit| fit(unit, gfx) != Some(Fit::Native)).count();
    let fault = |gfx| match lacking(gfx) {
        0 => None,
        lacking if lacking < total && (targets.has_vendor_code)(file) => None,
        lacking if lacking < total => Some(format!(
            "{gfx} is missing from {lacking} of its {total} {unit_name}; build again from a clean tree"
        )),
        _ if units.iter().any(|unit| unit.portable.contains(&gfx.to_string())) => Some(format!(
            "has only PTX for {gfx}, which an older driver cannot compile; drop -virtual from {variable}"
        )),
        _ => Some(format!("has no code for {gfx} (built: {built}); add it to {variable}")),
    };
    promised.iter().filter_map(fault).collect()
}

/// A profile must not run on a target that it dropped: ggml's host code would launch the kernels
/// that are left with the parameters of those that were pruned.
fn pruning_fault(
    targets: &Targets,
    promise: &Promise,
    file: &ShippedFile<'_>,
    units: &[GpuCode],
) -> Option<String> {
    let pruner = targets.pruner?;
    let runs_on = |gfx: &&Gfx| units.iter().any(|unit| (targets.fit)(unit, gfx).is_some());
    let served = Vec::from_iter(promise.dropped_targets().filter(runs_on).cloned());
    if served.is_empty() || (targets.has_vendor_code)(file) {
        return None;
    }
    Some(format!(
        "has code that runs on {}, which this profile leaves to the whole bundle; prune it with {pruner}",
        Gfx::join(&served, ", ")
    ))
}

/// Vendors compile some files for some cards only, so one unit that serves a target is enough.
fn vendor_faults(
    targets: &Targets,
    promised: &[Gfx],
    path: &str,
    mut units: impl Iterator<Item = Result<GpuCode>>,
) -> Result<Vec<String>> {
    let mut unserved: Vec<&Gfx> =
        promised.iter().filter(|gfx| (targets.is_called_on)(path, gfx)).collect();
    while !unserved.is_empty() {
        let Some(unit) = units.next().transpose()? else { break };
        unserved.retain(|gfx| (targets.fit)(&unit, gfx).is_none());
    }
    let remedy = "use an SDK that supports it, or drop it from the leg";
    Ok(unserved.iter().map(|gfx| format!("has no code that runs on {gfx}; {remedy}")).collect())
}
