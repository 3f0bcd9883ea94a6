//! Decides whether one planned asset may enter a release, by checking the asset again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::audit::gate::{self, Expected};
use crate::formats::{
    AbsentLeg, Asset, AssetResult, Component, GateFacts, GateFailure, Manifest, ProbeRecord,
    Receipt, UploadRecord,
};
use crate::host::{console, digest, files};
use crate::model::{AssetSpec, Backend, Severity};
use crate::plan::{PlannedLeg, recipe};
use crate::studio::CudaKeys;

pub struct Candidate<'a> {
    pub leg: &'a PlannedLeg,
    pub asset: &'a AssetSpec,
    pub dist: &'a Path,
    /// What is published under this tag already.
    pub public: Option<&'a Manifest>,
    /// The release before this one.
    pub previous: Option<&'a Manifest>,
}

pub enum Verdict {
    Public,
    Admitted(Box<Admitted>),
    Absent(AbsentLeg),
}

pub struct Admitted {
    pub asset: Asset,
    pub components: Vec<Component>,
}

/// An asset whose bytes are as they were built, and have passed the gate and any probe.
pub struct Examined {
    pub receipt: Receipt,
    pub facts: GateFacts,
    probe: Option<ProbeRecord>,
}

/// `Err` says what is wrong with an asset. A failure of this machine travels in an outer `Result`.
type OrReason<T> = Result<T, String>;

pub fn admit(candidate: &Candidate<'_>) -> Result<Verdict> {
    let &Candidate { asset, public, .. } = candidate;
    if public.iter().flat_map(|manifest| &manifest.assets).any(|listed| listed.name == asset.name) {
        console::note(format!("{} is published already, and stays as it is", asset.title()));
        return Ok(Verdict::Public);
    }
    console::note(format!("checking {}", asset.title()));
    let path = candidate.path();
    let earlier_absence = candidate.absence_in(public);
    let mut failed_probes =
        earlier_absence.map(|lack| lack.failed_probes.clone()).unwrap_or_default();
    Ok(match candidate.judge(&mut failed_probes)? {
        Ok(admitted) => Verdict::Admitted(Box::new(admitted)),
        Err(reason) => Verdict::Absent(AbsentLeg {
            leg: asset.leg.clone(),
            label: asset.label.clone(),
            profile: asset.profile().map(str::to_owned),
            reason,
            rejected: [GateFailure::path_beside(&path), UploadRecord::path_beside(&path), path]
                .iter()
                .any(|path| path.exists()),
            failed_probes,
            features: candidate.earlier_features(),
        }),
    })
}

impl Candidate<'_> {
    pub fn path(&self) -> PathBuf {
        self.dist.join(&self.asset.name)
    }

    fn absence_in<'a>(&self, manifest: Option<&'a Manifest>) -> Option<&'a AbsentLeg> {
        manifest?.absent.iter().find(|lack| lack.title() == self.asset.title())
    }

    /// The features and downloads of the last bundle that was released in this asset's place.
    fn earlier_features(&self) -> Vec<String> {
        let planned = entry_for(self.asset);
        match self.previous.and_then(|previous| planned.counterpart_in(previous)) {
            Some(earlier) => {
                let mut names =
                    Vec::from_iter(earlier.features.iter().map(|feature| feature.name.clone()));
                let downloads = earlier
                    .recipe
                    .iter()
                    .flat_map(|recipe| recipe::downloads(recipe, &earlier.downloads));
                names.extend(downloads.filter(|(_, is_used)| *is_used).map(|(title, _)| title));
                names
            }
            None => {
                self.absence_in(self.previous).map(|lack| lack.features.clone()).unwrap_or_default()
            }
        }
    }

    /// `failed_probes` are the hashes of the asset's builds that failed `probe` in earlier runs.
    pub fn examine(&self, failed_probes: &mut Vec<String>) -> Result<OrReason<Examined>> {
        let checked =
            self.receipt().and_then(|receipt| Ok((self.probe(&receipt, failed_probes)?, receipt)));
        let (probe, receipt) = match checked {
            Ok(checked) => checked,
            Err(reason) => return Ok(Err(reason)),
        };
        let facts = if self.path().exists() {
            self.gate(&receipt)?
        } else {
            self.gated_on_upload(&receipt)
        };
        Ok(facts.map(|facts| Examined { receipt, facts, probe }))
    }

    fn gate(&self, receipt: &Receipt) -> Result<OrReason<GateFacts>> {
        let sha256 = digest::sha256_file(&self.path())?;
        if sha256 != receipt.sha256 {
            let built = &receipt.sha256;
            return Ok(Err(format!(
                "it changed after it was built: its SHA-256 is {sha256}, not {built}"
            )));
        }
        // The bundle must keep the planned promise, whatever its own record says.
        let expected = Expected { promise: Some(self.asset.promise.clone()), gfx: None };
        let report = gate::audit(&self.path(), &expected)?;
        if let Some(error) =
            report.findings.iter().find(|finding| finding.severity == Severity::Error)
        {
            console::note(format!("{} fails the gate:\n{report}", self.asset.title()));
            return Ok(Err(format!("it fails the gate: {error}")));
        }
        if report.record.as_ref() != Some(&receipt.bundle) {
            return Ok(Err("its receipt differs from the record inside it".to_owned()));
        }
        let warnings =
            report.findings.iter().map(|finding| format!("{}: {}", finding.file, finding.message));
        Ok(Ok(GateFacts {
            warnings: warnings.collect(),
            features: report.features,
            cpu_baseline: report.cpu_baseline,
            cpu_fallbacks: report.cpu_fallbacks,
            not_checked: report.not_checked,
        }))
    }

    fn gated_on_upload(&self, receipt: &Receipt) -> OrReason<GateFacts> {
        match files::read_json(&UploadRecord::path_beside(&self.path())) {
            Ok(UploadRecord { sha256, outcome }) if sha256 == receipt.sha256 => outcome,
            Ok(_) => Err("what was uploaded is not what its receipt describes".to_owned()),
            Err(error) => Err(format!("its upload record cannot be read: {}", error.root_cause())),
        }
    }

    fn judge(&self, failed_probes: &mut Vec<String>) -> Result<OrReason<Admitted>> {
        let Examined { receipt, facts, probe } = match self.examine(failed_probes)? {
            Ok(examined) => examined,
            Err(reason) => return Ok(Err(reason)),
        };
        let earlier_features = self.earlier_features();
        let mut lacking = self.lacking_features(&receipt, &facts);
        if let Some(lost) = lacking.iter().find(|name| earlier_features.contains(name)) {
            return Ok(Err(format!(
                "it lacks {lost}, which its last release had; correct that entry of [strings] or \
                 [downloads] if the source has changed, or take the entry out of the leg"
            )));
        }
        // A feature that the source never had was not left out of anything.
        for search in receipt.bundle.source_texts.iter().filter(|search| !search.found) {
            let rules = self.asset.promise.strings.iter();
            for rule in rules.filter(|rule| rule.when.as_ref() == Some(&search.wanted)) {
                lacking.retain(|name| rule.feature.as_ref() != Some(name));
            }
        }
        let mut admitted = describe(self.asset, receipt, facts, probe);
        let left_out = lacking.iter().map(|name| format!("{name} was not found in the bundle"));
        admitted.asset.left_out.extend(left_out);
        Ok(Ok(admitted))
    }

    /// The features that the leg names and the bundle's bytes do not show, and the downloads that
    /// the leg names and the source had no option for.
    fn lacking_features(&self, receipt: &Receipt, facts: &GateFacts) -> Vec<String> {
        let rules = &self.asset.promise.strings;
        let mut lacking = Vec::from_iter(rules.iter().filter_map(|rule| rule.feature.clone()));
        lacking.retain(|name| facts.features.iter().all(|feature| feature.name != *name));
        let downloads = recipe::downloads(&self.leg.recipe, &receipt.downloads);
        lacking
            .extend(downloads.into_iter().filter(|(_, is_used)| !is_used).map(|(title, _)| title));
        lacking
    }

    pub fn receipt(&self) -> OrReason<Receipt> {
        match AssetResult::read(&self.path()) {
            Ok(AssetResult::Built(receipt)) => Ok(*receipt),
            Ok(AssetResult::FailedGate(failure)) => {
                Err(format!("it failed the gate: {}", failure.errors.join("; ")))
            }
            Ok(AssetResult::NotBuilt) if Receipt::path_beside(&self.path()).exists() => {
                Err("it was built, but is neither in the folder nor uploaded".to_owned())
            }
            Ok(AssetResult::NotBuilt) => Err("it was not built".to_owned()),
            Err(error) => Err(format!("its receipt cannot be read: {}", error.root_cause())),
        }
    }

    fn probe(
        &self,
        receipt: &Receipt,
        failed_probes: &mut Vec<String>,
    ) -> OrReason<Option<ProbeRecord>> {
        let record = ProbeRecord::of(&self.path(), &receipt.sha256)
            .map_err(|error| format!("its probe record cannot be read: {}", error.root_cause()))?;
        let beside = ProbeRecord::path_beside(&self.path());
        if record.is_none() && beside.exists() {
            console::warning(format!(
                "{} is about other bytes, so it is ignored",
                files::name(&beside)
            ));
        }
        let has_failed_now = record.as_ref().is_some_and(|record| !record.passed);
        if has_failed_now && !failed_probes.contains(&receipt.sha256) {
            failed_probes.push(receipt.sha256.clone());
        }
        if failed_probes.contains(&receipt.sha256) {
            return Err("it failed `probe` on its GPU".to_owned());
        }
        // A profile needs no probe, because the runner's GPU may be one that the profile does not serve.
        match (&record, &self.leg.ci.probe_runner, self.asset.profile()) {
            (None, Some(runner), None) => {
                Err(format!("its `probe` on {runner} did not finish, which counts as failed"))
            }
            _ => Ok(record),
        }
    }
}

/// The part of a manifest's entry that the plan knows.
fn entry_for(asset: &AssetSpec) -> Asset {
    let cuda = CudaKeys::of(asset);
    let profile = asset.profile().map(str::to_owned);
    Asset {
        name: asset.name.clone(),
        label: asset.label.clone(),
        leg: Some(asset.leg.clone()),
        promise: Some(asset.promise.clone()),
        bundle_profile: profile.or_else(|| cuda.as_ref().map(CudaKeys::name_of_whole)),
        cuda,
        ..Asset::default()
    }
}

fn describe(
    planned: &AssetSpec,
    receipt: Receipt,
    facts: GateFacts,
    probe: Option<ProbeRecord>,
) -> Admitted {
    let Receipt {
        size,
        sha256,
        bundle,
        not_checked: mut not_run,
        downloads,
        build_tools,
        left_out,
        asset: _,
    } = receipt;
    let GateFacts { features, cpu_baseline, mut cpu_fallbacks, warnings, not_checked } = facts;
    if let Some(probe) = &probe {
        // A probe settles the checks about starting. Those about older processors remain.
        not_run
            .retain(|check| check.starts_with("running it on ") || check.starts_with("computing "));
        if planned.promise.backend != Backend::Cpu && !probe.cpu_fallbacks.is_empty() {
            cpu_fallbacks
                .push(format!("{} weights run on the CPU", probe.cpu_fallbacks.join(", ")));
        }
    }
    let asset = Asset {
        size,
        sha256,
        toolchain: Some(bundle.toolchain),
        host_supplies: bundle.host_supplies,
        features,
        cpu_baseline,
        cpu_fallbacks,
        warnings,
        not_checked: [not_checked, not_run].concat(),
        left_out,
        downloads,
        build_tools,
        ran_on: probe.map(|probe| probe.device).filter(|device| !device.is_empty()),
        source_sha256: bundle.source_sha256,
        recipe: bundle.recipe,
        files: sizes(&bundle.components),
        ..entry_for(planned)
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
        let config = defaults::config().unwrap();
        let assets =
            config.leg("windows-x64-cuda12").unwrap().assets(&config.project.placeholder_tag());
        let rows = assets.iter().map(|planned| {
            let asset = Asset { cuda: CudaKeys::of(planned), ..Asset::default() };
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
