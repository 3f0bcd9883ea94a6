//! From compiled files to a delivered asset: stage, pack, gate, and only then move into place.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Build, sign};
use crate::audit::gate::{self, Expected, Report, Rule};
use crate::audit::probe;
use crate::backend::Sdk;
use crate::build::pack::{self, Member};
use crate::build::stage::{self, Built};
use crate::formats::{GateFailure, ProbeRecord, Receipt};
use crate::host::{console, files};
use crate::model::{Leg, Severity};

pub struct Finished {
    pub path: PathBuf,
    pub receipt: Receipt,
    pub members: Vec<Member>,
    pub report: Report,
}

/// Renames earlier assets, so that they are not mistaken for the result of a run that fails.
pub(super) fn clear_the_way(build: &Build<'_>) -> Result<()> {
    files::remove(&staging_folder(build))?;
    let names = build.request.leg.asset_names(&build.source.stamp.tag);
    names.iter().try_for_each(|name| set_aside(&build.request.out.join(name)))
}

fn staging_folder(build: &Build<'_>) -> PathBuf {
    build.request.workspace.folder_of(&build.request.leg.id).join("stage")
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

/// Makes the asset of `built.leg`, which is the leg itself or one of its profiles.
pub(super) fn finish(build: &Build<'_>, built: &Built<'_>) -> Result<Finished> {
    let (leg, tag, staging) = (built.leg, &build.source.stamp.tag, staging_folder(build));
    let asset = &build.request.out.join(leg.asset(tag));
    let of_profile =
        leg.promise.profile.as_ref().map(|it| format!(" {}", it.name)).unwrap_or_default();
    let step = console::step(format!("Staging and packing{of_profile}"));
    let folder = staging.join(leg.stem(tag));
    let mut record = stage::stage(built, &folder)?;
    let folder = stage::shorten_if_needed(&leg.promise, folder)?;
    sign::bundle(build.request, &folder, &staging.join("signed"), &mut record)?;
    record.local_only.clone_from(&build.local_only);
    if !build.request.for_release {
        record.local_only.extend(raised_floor(leg, &folder)?);
    }
    stage::write_record(&built.config.release, &record, &folder)?;
    // This folder is deleted however the run ends, so no unchecked archive stays behind.
    let scratch = tempfile::Builder::new().prefix("ungated").tempdir_in(&staging)?;
    let candidate = scratch.path().join(files::name(asset));
    let packed = pack::bundle(&folder, &candidate, &record, built.chunks)?;
    drop(step);

    let step = console::step(format!("Gating{of_profile}"));
    let (report, not_checked) = judge(build, leg, [&candidate, &folder])?;
    drop(step);
    if !report.passed() && build.request.for_release {
        let errors = report.findings.iter().filter(|it| it.severity == Severity::Error);
        let failure = GateFailure { errors: errors.map(ToString::to_string).collect() };
        files::write_json(&GateFailure::path_beside(asset), &failure)?;
    }
    ensure!(
        report.passed(),
        "the bundle failed the gate:\n{report}\nits files are in {}",
        folder.display()
    );
    let receipt = Receipt {
        asset: files::name(asset),
        size: packed.size,
        sha256: packed.sha256,
        bundle: record,
        not_checked,
        downloads: built.downloads(),
    };
    files::write_json(&Receipt::path_beside(asset), &receipt)?;
    files::move_file(&candidate, asset)?;
    drop_previous(asset)?;
    // A probe's verdict holds for as long as the bytes are the same.
    if ProbeRecord::of(asset, &receipt.sha256)?.is_none() {
        files::remove(&ProbeRecord::path_beside(asset))?;
    }
    // A runner's disk does not hold a staged copy of every profile.
    if leg.promise.profile.is_some() {
        files::remove(&folder)?;
    }
    Ok(Finished { path: asset.to_owned(), receipt, members: packed.members, report })
}

/// This gates the folder before it is packed, because the answer goes into its record.
fn raised_floor(leg: &Leg, folder: &Path) -> Result<Option<String>> {
    let report = gate::audit(folder, &expected(leg))?;
    let floor = &leg.promise.floor;
    Ok(report
        .has_error(Rule::Floor)
        .then(|| format!("needs a newer system than the leg's floor ({floor})")))
}

fn expected(leg: &Leg) -> Expected {
    Expected { promise: Some(leg.promise.clone()), ..Expected::default() }
}

/// Also returns the part of the report's `not_checked` that is about running the bundle.
fn judge(
    build: &Build<'_>,
    leg: &Leg,
    [candidate, folder]: [&Path; 2],
) -> Result<(Report, Vec<String>)> {
    let mut report = gate::audit(candidate, &expected(leg))?;
    if !build.request.for_release {
        // The record says so, and `assemble` refuses the bundle for it.
        report.forgive_floor();
    }
    let earlier = report.not_checked.len();
    let sdk_folders = build.tools.sdk.as_ref().map(Sdk::stand_in_folders).unwrap_or_default();
    // The audit has compared every file's hash, so unpacking would only give this folder again.
    probe::start(folder, &sdk_folders, &mut report)?;
    let not_run = report.not_checked[earlier..].to_vec();
    Ok((report, not_run))
}
