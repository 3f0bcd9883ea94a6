//! From compiled files to a delivered asset: stage, pack, gate, and only then move into place.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::cmake::Log;
use super::{Build, Outcome, profiles, sign};
use crate::audit::gate::{self, Expected, Report, Rule};
use crate::audit::probe;
use crate::backend::Sdk;
use crate::build::pack::{self, Member};
use crate::build::stage::{self, Built, Staged};
use crate::formats::{GateFailure, ProbeRecord, Receipt, UsedDownload};
use crate::host::{console, files, parallel};
use crate::model::{AssetSpec, Severity};
use crate::studio;

/// Each asset in the making takes gigabytes of disk.
const MOST_ASSETS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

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

/// An asset's files in their folder, signed.
struct Signed {
    folder: PathBuf,
    staged: Staged,
    signer: Option<UsedDownload>,
}

/// An archive that has passed the gate.
struct Gated {
    /// Deleted however the run ends, so that no archive stays behind unchecked.
    scratch: TempDir,
    finished: Finished,
}

/// Makes the whole bundle and its profiles side by side. A profile that fails costs no other asset.
pub(super) fn all(whole: &Built<'_>, log: &mut Log, outcome: &mut Outcome) -> Result<()> {
    let _step = console::step("Staging, packing and gating");
    // The whole bundle is staged first, since pruning replaces the programs in the build folder.
    let signed_whole = stage_and_sign(whole)?;
    let build_folder = Mutex::new(log);
    let make = |asset: &&AssetSpec| {
        let built = Built { asset, ..*whole };
        if asset.profile().is_none() {
            return pack_and_gate(&built, &signed_whole);
        }
        let mut log = build_folder.lock().expect("no holder can panic");
        profiles::prune(&built, &mut log)?;
        let signed = stage_and_sign(&built)?;
        drop(log);
        let gated = pack_and_gate(&built, &signed)?;
        // A runner's disk does not hold a staged copy of every profile.
        files::remove(&signed.folder)?;
        Ok(gated)
    };
    let assets = Vec::from_iter([whole.asset].into_iter().chain(&whole.build.profiles));
    let threads = parallel::cores().min(MOST_ASSETS_AT_ONCE);
    let results = parallel::map(threads, &assets, |asset| Ok(make(asset)))?;
    for (asset, gated) in assets.into_iter().zip(results) {
        match gated.and_then(deliver) {
            Ok(finished) => outcome.assets.push(finished),
            Err(error) if asset.profile().is_none() => return Err(error),
            Err(error) => {
                outcome.failures.push(error.context(format!("cannot make {}", asset.title())));
            }
        }
    }
    Ok(())
}

fn stage_and_sign(built: &Built<'_>) -> Result<Signed> {
    let &Built { build, asset, .. } = built;
    let staging = build.folder.join("stage");
    let top_folder = asset.promise.project.fill(&asset.template, &build.source.stamp.tag);
    // Two profiles can have the same shortened top folder.
    let folder = staging.join(asset.profile().unwrap_or_default()).join(top_folder);
    let mut staged = stage::stage(built, &folder)?;
    let folder = studio::shorten_if_needed(&asset.promise, folder)?;
    let signer = sign::bundle(build, &folder, &staging.join("signed"), &mut staged.record)?;
    Ok(Signed { folder, staged, signer })
}

fn pack_and_gate(built: &Built<'_>, Signed { folder, staged, signer }: &Signed) -> Result<Gated> {
    let &Built { build, asset, .. } = built;
    let mut record = staged.record.clone();
    if !build.request.for_release {
        record.local_only.extend(raised_floor(asset, folder)?);
    }
    stage::write_record(&build.request.config.release, &record, folder)?;
    let scratch =
        tempfile::Builder::new().prefix("ungated").tempdir_in(build.folder.join("stage"))?;
    let candidate = scratch.path().join(&asset.name);
    let packed = pack::folder(folder, &candidate)?;

    let mut report = gate::audit(&candidate, &expected(asset))?;
    if !build.request.for_release {
        // The record says that the floor is raised, and `assemble` refuses the bundle for that.
        report.forgive_floor();
    }
    let skipped_by_audit = report.not_checked.len();
    let sdk_folders = build.tools.sdk.as_ref().map(Sdk::stand_in_folders).unwrap_or_default();
    // The audit has compared every file's hash, so unpacking would only give this folder again.
    probe::start(folder, &sdk_folders, &mut report)?;
    let path = build.request.out.join(&asset.name);
    require_pass(build, &report, &path)
        .with_context(|| format!("the bundle in {} failed the gate", folder.display()))?;

    let receipt = Receipt {
        asset: asset.name.clone(),
        size: packed.size,
        sha256: packed.sha256,
        bundle: record,
        not_checked: report.not_checked[skipped_by_audit..].to_vec(),
        downloads: built.downloads().into_iter().chain(signer.clone()).collect(),
        build_tools: build.tools.build.versions.clone(),
        left_out: staged.left_out.clone(),
    };
    Ok(Gated { scratch, finished: Finished { path, receipt, members: packed.members, report } })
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

fn deliver(Gated { scratch, finished }: Gated) -> Result<Finished> {
    let Finished { path: asset, receipt, .. } = &finished;
    files::write_json(&Receipt::path_beside(asset), receipt)?;
    files::move_file(&scratch.path().join(&receipt.asset), asset)?;
    drop_previous(asset)?;
    // A probe's verdict holds for as long as the bytes are the same.
    if ProbeRecord::of(asset, &receipt.sha256)?.is_none() {
        files::remove(&ProbeRecord::path_beside(asset))?;
    }
    Ok(finished)
}
