//! From compiled files to a delivered asset: stage, pack, gate, and only then move into place.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Build, sign};
use crate::audit::gate::{self, Expected, Report, Rule};
use crate::audit::probe;
use crate::backend::Sdk;
use crate::build::pack::{self, Member};
use crate::build::stage::{self, Built, Staged};
use crate::formats::{GateFailure, ProbeRecord, Receipt};
use crate::host::{console, files};
use crate::model::{AssetSpec, Severity};
use crate::studio;

pub struct Finished {
    pub path: PathBuf,
    pub receipt: Receipt,
    pub members: Vec<Member>,
    pub report: Report,
}

/// Renames earlier assets, so that they are not mistaken for the result of a run that fails.
pub(super) fn set_earlier_assets_aside(build: &Build<'_>) -> Result<()> {
    build
        .planned
        .assets
        .iter()
        .try_for_each(|asset| set_aside(&build.request.out.join(&asset.name)))
}

fn set_aside(asset: &Path) -> Result<()> {
    files::remove(&GateFailure::path_beside(asset))?;
    if !asset.exists() {
        return with_receipt(asset).iter().try_for_each(|path| files::remove(path));
    }
    drop_previous(asset)?;
    let mut present = with_receipt(asset).into_iter().filter(|path| path.exists());
    present.try_for_each(|path| files::move_file(&path, &previous(&path)))
}

fn drop_previous(asset: &Path) -> Result<()> {
    with_receipt(asset).iter().try_for_each(|path| files::remove(&previous(path)))
}

fn with_receipt(asset: &Path) -> [PathBuf; 2] {
    [asset.to_owned(), Receipt::path_beside(asset)]
}

fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("previous")
}

pub(super) fn finish(built: &Built<'_>) -> Result<Finished> {
    let &Built { build, asset, .. } = built;
    let of_profile = asset.profile().map(|name| format!(" {name}")).unwrap_or_default();
    let step = console::step(format!("Staging and packing{of_profile}"));
    let staging = build.folder.join("stage");
    let top_folder = asset.promise.project.fill(&asset.template, &build.source.stamp.tag);
    let folder = staging.join(top_folder);
    let Staged { mut record, left_out } = stage::stage(built, &folder)?;
    let folder = studio::shorten_if_needed(&asset.promise, folder)?;
    let signer = sign::bundle(build, &folder, &staging.join("signed"), &mut record)?;
    if !build.request.for_release {
        record.local_only.extend(raised_floor(asset, &folder)?);
    }
    stage::write_record(&build.request.config.release, &record, &folder)?;
    // This folder is deleted however the run ends, so no unchecked archive stays behind.
    let scratch = tempfile::Builder::new().prefix("ungated").tempdir_in(&staging)?;
    let candidate = scratch.path().join(&asset.name);
    let packed = pack::folder(&folder, &candidate)?;
    drop(step);

    let step = console::step(format!("Gating{of_profile}"));
    let mut report = gate::audit(&candidate, &expected(asset))?;
    if !build.request.for_release {
        // The record says that the floor is raised, and `assemble` refuses the bundle for that.
        report.forgive_floor();
    }
    let skipped_by_audit = report.not_checked.len();
    let sdk_folders = build.tools.sdk.as_ref().map(Sdk::stand_in_folders).unwrap_or_default();
    // The audit has compared every file's hash, so unpacking would only give this folder again.
    probe::start(&folder, &sdk_folders, &mut report)?;
    drop(step);
    let path = build.request.out.join(&asset.name);
    require_pass(build, &report, &path)
        .with_context(|| format!("the bundle in {} failed the gate", folder.display()))?;

    let receipt = Receipt {
        asset: asset.name.clone(),
        size: packed.size,
        sha256: packed.sha256,
        bundle: record,
        not_checked: report.not_checked[skipped_by_audit..].to_vec(),
        downloads: built.downloads().into_iter().chain(signer).collect(),
        build_tools: build.tools.build.versions.clone(),
        left_out,
    };
    deliver(&candidate, &receipt, &path)?;
    // A runner's disk does not hold a staged copy of every profile.
    if asset.profile().is_some() {
        files::remove(&folder)?;
    }
    Ok(Finished { path, receipt, members: packed.members, report })
}

/// This gates the folder before it is packed, because the answer goes into the bundle's record.
fn raised_floor(asset: &AssetSpec, folder: &Path) -> Result<Option<String>> {
    let report = gate::audit(folder, &expected(asset))?;
    let reason = format!("needs a newer system than the leg's floor ({})", asset.promise.floor);
    Ok(report.has_error(Rule::Floor).then_some(reason))
}

fn expected(asset: &AssetSpec) -> Expected {
    Expected { promise: Some(asset.promise.clone()), ..Expected::default() }
}

/// In a release, a failure leaves its errors in the asset's place, for `assemble` to report.
fn require_pass(build: &Build<'_>, report: &Report, asset: &Path) -> Result<()> {
    if report.passed() {
        return Ok(());
    }
    if build.request.for_release {
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let failure = GateFailure { errors: errors.map(ToString::to_string).collect() };
        files::write_json(&GateFailure::path_beside(asset), &failure)?;
    }
    bail!("\n{report}")
}

fn deliver(candidate: &Path, receipt: &Receipt, asset: &Path) -> Result<()> {
    files::write_json(&Receipt::path_beside(asset), receipt)?;
    files::move_file(candidate, asset)?;
    drop_previous(asset)?;
    // A probe's verdict holds for as long as the bytes are the same.
    if ProbeRecord::of(asset, &receipt.sha256)?.is_none() {
        files::remove(&ProbeRecord::path_beside(asset))?;
    }
    Ok(())
}
