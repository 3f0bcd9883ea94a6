//! From compiled files to a delivered asset: stage, pack, gate, and only then move into place.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Build, sign};
use crate::audit::gate::{self, Expected, Report, Rule};
use crate::audit::probe;
use crate::build::pack::{self, Member};
use crate::build::stage::{self, Built};
use crate::formats::{GateFailure, ProbeRecord, Receipt};
use crate::host::{console, files};
use crate::model::Severity;

pub struct Finished {
    pub path: PathBuf,
    pub receipt: Receipt,
    pub members: Vec<Member>,
    pub report: Report,
}

/// Renames an earlier asset, so that it is not mistaken for the result of a run that fails.
pub(super) fn set_aside(asset: &Path) -> Result<()> {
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

pub(super) fn finish(build: &Build<'_>, built: &Built<'_>, asset: &Path) -> Result<Finished> {
    let step = console::step("Staging and packing");
    let staging = build.request.workspace.folder_of(&built.leg.id).join("stage");
    let folder = staging.join(build.request.leg.stem(&build.source.stamp.tag));
    files::remove(&staging)?;
    let mut record = stage::stage(built, &folder)?;
    let folder = stage::shorten_if_needed(&built.leg.promise, folder)?;
    sign::bundle(build.request, &folder, &mut record)?;
    record.local_only.clone_from(&build.local_only);
    if !build.request.for_release {
        record.local_only.extend(raised_floor(build, &folder)?);
    }
    stage::write_record(&built.config.release, &record, &folder)?;
    // This folder is deleted however the run ends, so no unchecked archive stays behind.
    let scratch = tempfile::Builder::new().prefix("ungated").tempdir_in(&staging)?;
    let candidate = scratch.path().join(files::name(asset));
    let packed = pack::folder(&folder, &candidate)?;
    drop(step);

    let (report, not_checked) = judge(build, &candidate)?;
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
    Ok(Finished { path: asset.to_owned(), receipt, members: packed.members, report })
}

/// This gates the folder before it is packed, because the answer goes into its record.
fn raised_floor(build: &Build<'_>, folder: &Path) -> Result<Option<String>> {
    let report = gate::audit(folder, &expected(build))?;
    let floor = &build.request.leg.promise.floor;
    Ok(report
        .has_error(Rule::Floor)
        .then(|| format!("needs a newer system than the leg's floor ({floor})")))
}

fn expected(build: &Build<'_>) -> Expected {
    Expected { promise: Some(build.request.leg.promise.clone()), ..Expected::default() }
}

/// Also returns the part of the report's `not_checked` that is about running the bundle.
fn judge(build: &Build<'_>, candidate: &Path) -> Result<(Report, Vec<String>)> {
    let _step = console::step("Gating");
    let mut report = gate::audit(candidate, &expected(build))?;
    if !build.request.for_release {
        // The record says so, and `assemble` refuses the bundle for it.
        report.forgive_floor();
    }
    let earlier = report.not_checked.len();
    probe::start(candidate, build.tools.sdk.as_ref(), &mut report)?;
    let not_run = report.not_checked[earlier..].to_vec();
    Ok((report, not_run))
}
