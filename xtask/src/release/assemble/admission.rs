//! Decides whether one leg may enter a release, by checking its asset again.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::audit::gate::{self, Expected, Report};
use crate::formats::{AbsentLeg, Asset, Component, GateFailure, ProbeRecord, Receipt};
use crate::host::{console, digest, files};
use crate::model::{Backend, Leg, Severity};
use crate::studio::CudaKeys;

pub struct Admitted {
    pub asset: Asset,
    pub components: Vec<Component>,
}

/// `Err` says what is wrong with a leg. A failure of this machine travels in an outer `Result`.
type LegVerdict<T> = Result<T, String>;

/// `failed_probes` are the hashes of the leg's builds that failed `probe` in earlier runs.
pub fn admit(
    leg: &Leg,
    path: &Path,
    mut failed_probes: Vec<String>,
) -> Result<Result<Admitted, AbsentLeg>> {
    Ok(judge(leg, path, &mut failed_probes)?.map_err(|reason| AbsentLeg {
        leg: leg.id.clone(),
        label: leg.label.clone(),
        profile: leg.promise.profile.as_ref().map(|profile| profile.name.clone()),
        reason,
        rejected: path.exists() || GateFailure::path_beside(path).exists(),
        failed_probes,
    }))
}

fn judge(leg: &Leg, path: &Path, failed_probes: &mut Vec<String>) -> Result<LegVerdict<Admitted>> {
    let checked = unchanged(path).and_then(|it| Ok((probed(leg, path, &it, failed_probes)?, it)));
    let (probe, receipt) = match checked {
        Ok(checked) => checked,
        Err(reason) => return Ok(Err(reason)),
    };
    // The bundle must match the leg as it is configured now, whatever its own record says.
    let report = gate::audit(path, &Expected { promise: Some(leg.promise.clone()), gfx: None })?;
    if let Some(error) = report.findings.iter().find(|it| it.severity == Severity::Error) {
        console::note(format!("{} fails the gate:\n{report}", leg.title()));
        return Ok(Err(format!("it fails the gate: {error}")));
    }
    if report.record.as_ref() != Some(&receipt.bundle) {
        return Ok(Err("its receipt differs from the record inside it".to_owned()));
    }
    Ok(Ok(describe(leg, receipt, report, probe)))
}

fn unchanged(path: &Path) -> LegVerdict<Receipt> {
    if !path.is_file() {
        return Err(match files::read_json::<GateFailure>(&GateFailure::path_beside(path)) {
            Ok(failure) => format!("it failed the gate: {}", failure.errors.join("; ")),
            Err(_) => "it was not built".to_owned(),
        });
    }
    let receipt: Receipt = files::read_json(&Receipt::path_beside(path))
        .map_err(|error| format!("its receipt cannot be read: {}", error.root_cause()))?;
    let sha256 = digest::sha256_file(path).map_err(|error| error.root_cause().to_string())?;
    if sha256 != receipt.sha256 {
        return Err(format!(
            "it changed after it was built: its SHA-256 is {sha256}, not {}",
            receipt.sha256
        ));
    }
    Ok(receipt)
}

fn probed(
    leg: &Leg,
    path: &Path,
    receipt: &Receipt,
    failed_probes: &mut Vec<String>,
) -> LegVerdict<Option<ProbeRecord>> {
    let record = ProbeRecord::of(path, &receipt.sha256)
        .map_err(|error| format!("its probe record cannot be read: {}", error.root_cause()))?;
    let beside = ProbeRecord::path_beside(path);
    if record.is_none() && beside.exists() {
        console::warning(format!(
            "{} is about other bytes, so it is ignored",
            files::name(&beside)
        ));
    }
    if record.as_ref().is_some_and(|it| !it.passed) && !failed_probes.contains(&receipt.sha256) {
        failed_probes.push(receipt.sha256.clone());
    }
    match (&record, &leg.ci.probe_runner) {
        _ if failed_probes.contains(&receipt.sha256) => {
            Err("it failed `probe` on its GPU".to_owned())
        }
        (None, Some(runner)) => {
            Err(format!("its `probe` on {runner} did not finish, which counts as failed"))
        }
        _ => Ok(record),
    }
}

fn describe(leg: &Leg, receipt: Receipt, report: Report, probe: Option<ProbeRecord>) -> Admitted {
    let Receipt { asset: name, size, sha256, bundle, not_checked: not_run, .. } = receipt;
    // A probe has run what the build machine could not.
    let not_run = not_run.into_iter().filter(|_| probe.is_none());
    let types = probe.iter().filter(|it| !it.cpu_fallbacks.is_empty());
    let types = types.map(|it| format!("{} weights run on the CPU", it.cpu_fallbacks.join(", ")));
    let types = types.filter(|_| leg.promise.backend != Backend::Cpu);
    let cuda = CudaKeys::of(leg);
    let profile = leg.promise.profile.as_ref().map(|profile| profile.name.clone());
    let asset = Asset {
        name,
        label: leg.label.clone(),
        size,
        sha256,
        leg: Some(leg.id.clone()),
        promise: Some(leg.promise.clone()),
        toolchain: Some(bundle.toolchain),
        host_supplies: bundle.host_supplies,
        features: report.features,
        cpu_fallbacks: report.cpu_fallbacks.into_iter().chain(types).collect(),
        warnings: report.findings.iter().map(|it| format!("{}: {}", it.file, it.message)).collect(),
        not_checked: report.not_checked.into_iter().chain(not_run).collect(),
        ran_on: probe.map(|it| it.device).filter(|device| !device.is_empty()),
        source_sha256: bundle.source_sha256,
        recipe: bundle.recipe,
        files: sizes(&bundle.components),
        bundle_profile: profile.or_else(|| cuda.as_ref().map(CudaKeys::name_of_whole)),
        cuda,
    };
    Admitted { asset, components: bundle.components }
}

/// Folders are summed, because a ROCm bundle has thousands of kernel files.
fn sizes(components: &[Component]) -> BTreeMap<String, u64> {
    let mut sizes = BTreeMap::new();
    for file in components.iter().flat_map(|component| &component.files) {
        let entry = file.path.split_inclusive('/').next().unwrap_or_default();
        *sizes.entry(entry.to_owned()).or_default() += file.size;
    }
    sizes
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::defaults;

    /// The expected values are those of the mirror's own CUDA 12 profiles.
    #[test]
    fn studio_finds_the_keys_of_the_mirrors_profiles() {
        let legs = defaults::config().unwrap().leg("windows-x64-cuda12").unwrap().with_profiles();
        let rows = legs.iter().map(|leg| {
            let asset = Asset { cuda: CudaKeys::of(leg), ..Asset::default() };
            let entry = json!(asset);
            assert_eq!(serde_json::from_value::<Asset>(entry.clone()).unwrap(), asset);
            let place = ["backend", "os", "arch", "runtime_line"].map(|key| &entry[key]);
            assert_eq!(place, ["cuda", "windows", "x64", "cuda12"]);
            assert!(entry["rank"].is_u64());
            json!(
                ["coverage_class", "supported_sms", "min_sm", "max_sm", "ptx_sms"]
                    .map(|key| &entry[key])
            )
        });
        let expected = json!([
            [
                "portable",
                ["70", "75", "80", "86", "89", "90", "100", "103", "120"],
                70,
                120,
                ["100"]
            ],
            ["newer", ["86", "89", "90", "100", "103", "120"], 86, 120, ["100"]],
            // The mirror's has PTX, because it is compiled for these targets alone.
            ["older", ["70", "75", "80", "86", "89"], 70, 89, []],
        ]);
        assert_eq!(Value::from_iter(rows), expected);
    }
}
