//! Decides what may enter a release: one source for all, and each asset checked again.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Asset;
use crate::audit::gate::{self, Expected, Report};
use crate::config::Config;
use crate::formats::{Component, ProbeRecord, Receipt, Stamp};
use crate::host::{console, digest, files};
use crate::model::{Backend, Leg, Severity};

pub struct Admitted {
    pub asset: Asset,
    pub components: Vec<Component>,
}

/// `Err` says what is wrong with a leg. A failure of this machine travels in an outer `Result`.
type LegVerdict<T> = Result<T, String>;

/// The source of every leg in `dist`. A mix, or a local-only build, means that the folder is not
/// the output of one release run, so these refuse it whole, even in an optional leg.
pub fn shared_stamp(config: &Config, dist: &Path) -> Result<Stamp> {
    let paths =
        files::list(dist)?.into_iter().filter(|path| files::name(path).ends_with(Receipt::SUFFIX));
    // An unreadable receipt is reported with its leg.
    let mut receipts: Vec<Receipt> =
        paths.filter_map(|path| files::read_json(&path).ok()).collect();
    receipts.retain(|Receipt { asset, bundle, .. }| {
        let is_released = config.release_legs().any(|leg| leg.asset(&bundle.stamp.tag) == *asset);
        if !is_released {
            console::warning(format!(
                "{asset} belongs to no leg of the release, so it is left out"
            ));
        }
        is_released
    });
    let Some(first) = receipts.first() else {
        bail!(
            "{} holds no leg of the release with its {}; `build-leg` writes both",
            dist.display(),
            Receipt::SUFFIX
        );
    };
    let describe = |Receipt { asset, bundle, .. }: &Receipt| {
        let Stamp { tag, source_commit, patches, .. } = &bundle.stamp;
        let patches: String = patches.iter().map(|patch| format!(" + {patch}")).collect();
        format!("\n- {asset} is {tag} at {source_commit}{patches}")
    };
    if let Some(other) = receipts.iter().find(|it| it.bundle.stamp != first.bundle.stamp) {
        bail!(
            "the legs have a mixed tag or commit; build all from one source:{}{}",
            describe(first),
            describe(other)
        );
    }
    let reasons = receipts
        .iter()
        .flat_map(|it| it.bundle.local_only.iter().map(|why| format!("\n- {}: {why}", it.asset)));
    let reasons: String = reasons.collect();
    ensure!(reasons.is_empty(), "a local-only build cannot be released:{reasons}");
    Ok(first.bundle.stamp.clone())
}

pub fn admit(leg: &Leg, path: &Path) -> Result<LegVerdict<Admitted>> {
    let (receipt, probe) = match unchanged(path).and_then(|it| Ok((probe_record(path, &it)?, it))) {
        Ok((probe, receipt)) => (receipt, probe),
        Err(reason) => return Ok(Err(reason)),
    };
    // The bundle must match the leg as it is configured now, whatever its own record says.
    let report = gate::audit(path, &Expected { promise: Some(leg.promise.clone()), gfx: None })?;
    if let Some(error) = report.findings.iter().find(|it| it.severity == Severity::Error) {
        console::note(&report);
        return Ok(Err(format!("it fails the gate: {error}")));
    }
    if report.record.as_ref() != Some(&receipt.bundle) {
        return Ok(Err("its receipt differs from the record inside it".to_owned()));
    }
    Ok(Ok(describe(leg, receipt, report, probe)))
}

fn unchanged(path: &Path) -> LegVerdict<Receipt> {
    if !path.is_file() {
        return Err("it was not built".to_owned());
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

fn probe_record(path: &Path, receipt: &Receipt) -> LegVerdict<Option<ProbeRecord>> {
    let record = ProbeRecord::of(path, &receipt.sha256)
        .map_err(|error| format!("its probe record cannot be read: {}", error.root_cause()))?;
    let beside = ProbeRecord::path_beside(path);
    match record {
        Some(ProbeRecord { passed: false, .. }) => {
            return Err("it failed `probe` on its GPU".to_owned());
        }
        None if beside.exists() => console::warning(format!(
            "{} is about other bytes, so it is ignored",
            files::name(&beside)
        )),
        _ => {}
    }
    Ok(record)
}

fn describe(leg: &Leg, receipt: Receipt, report: Report, probe: Option<ProbeRecord>) -> Admitted {
    let Receipt { asset: name, size, sha256, bundle, not_checked: not_run, .. } = receipt;
    // A probe has run what the build machine could not.
    let not_run = not_run.into_iter().filter(|_| probe.is_none());
    let types = probe.iter().filter(|it| !it.cpu_fallbacks.is_empty());
    let types = types.map(|it| format!("{} weights run on the CPU", it.cpu_fallbacks.join(", ")));
    let types = types.filter(|_| leg.promise.backend != Backend::Cpu);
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
    };
    Admitted { asset, components: bundle.components }
}
