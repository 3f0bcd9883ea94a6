//! Checks a bundle by reading it: for any system, from any host, and without running it.
//!
//! This module chooses the promises. [`Bundle`] works out what a loader would load, and [`rules`]
//! judge the result.

mod infer;
mod names;
mod parts;
pub mod rules;
mod wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use self::names::Label;
use self::parts::Parts;
use crate::bundle::{Bundle, Contents};
use crate::host::text::some_of;
use crate::model::tree::join;
use crate::model::{Arch, Floor, Gfx, Os, Project, Promise};
use crate::report::Remark;
pub use crate::report::{Finding, Report, Rule};
use crate::usage_error;

/// What the caller expects the bundle to be.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    /// `None` takes the bundle's record, or else works it out from the name and contents.
    pub promise: Option<Promise>,
    /// Replaces the promise's GPU targets.
    pub gfx: Option<Vec<Gfx>>,
}

/// What the caller knows about names. It serves for a bundle that has no record.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// The name template of each asset, and what that asset promises.
    pub assets: Vec<(String, Promise)>,
    /// By name, such as `ubuntu-22`.
    pub floors: BTreeMap<String, Floor>,
}

impl Known {
    /// The promise of the asset that has this name, packed or unpacked, under any tag.
    pub fn promise_of(&self, name: &str) -> Option<&Promise> {
        let named = self.assets.iter().filter(|(template, _)| Project::gives(template, name));
        named.max_by_key(|(template, _)| template.len()).map(|(_, promise)| promise)
    }
}

/// Audits a folder, a tarball, or a zip under any other extension. Whatever is wrong with the
/// bundle is a finding: an error means that the call was wrong or that this machine failed.
pub fn audit(path: &Path, expected: &Expected, known: &Known) -> Result<Report> {
    let mut report = Report::default();
    let Some(contents) = Contents::read(path, &mut report.findings)? else { return Ok(report) };
    report.record = contents.record.clone();
    // Users choose a download by its name, so a record that contradicts the name is ignored.
    let is_asset = contents.name.contains("-bin-") || contents.name.contains("-lib-");
    let is_for_wheel = contents.name.ends_with(".whl");
    let recorded = contents.record.as_ref().map(|record| &record.promise).filter(|promise| {
        !((is_asset || is_for_wheel) && Label::of(&contents.name).contradicts(promise))
    });
    let stated =
        expected.promise.as_ref().or(recorded).or_else(|| known.promise_of(&contents.name));
    let remarks = match stated {
        Some(promise) => judge_ours(&contents, promise, expected, &mut report)?,
        None => judge_package(&contents, expected, known, &mut report)?,
    };
    report.extend(remarks);
    report.merge_repeats();
    Ok(report)
}

fn judge_ours(
    contents: &Contents,
    promise: &Promise,
    expected: &Expected,
    report: &mut Report,
) -> Result<Vec<Remark>> {
    let mut promise = promise.clone();
    replace_targets(&mut promise, expected)?;
    let binaries = contents.binaries_for(promise.arch);
    let bundle = Bundle::load(contents, &binaries, promise, true);
    let mut remarks = rules::check(&bundle);
    if let unknown @ [_, ..] = &bundle.promise.not_understood[..] {
        let names = unknown.join(", ");
        remarks.push(Remark::NotChecked(format!("what a newer version promised as {names}")));
    }
    if describe(&bundle, &remarks, report) {
        report.gpu_code = bundle.promise.code().unwrap_or_default();
    }
    Ok(remarks)
}

/// Judges each bundle of ours that the package holds by its record, and then each system's part.
fn judge_package(
    contents: &Contents,
    expected: &Expected,
    known: &Known,
    report: &mut Report,
) -> Result<Vec<Remark>> {
    let label = Label::of(&contents.name);
    let Parts { by_platform, left_out } = parts::split(contents);
    if by_platform.is_empty() && report.findings.is_empty() {
        refuse_unread(contents, &left_out)?;
    }
    let mut remarks = Vec::new();
    let mut recorded = BTreeSet::new();
    for (folder, inner) in contents.inner_bundles(&mut report.findings) {
        let Some(record) = &inner.record else { continue };
        let Promise { os, arch, .. } = record.promise;
        if label.allows(os, arch) && Label::of(folder).allows(os, arch) {
            let own = judge_ours(&inner, &record.promise, expected, report)?;
            remarks.extend(own.into_iter().filter_map(|remark| below(folder, remark)));
            recorded.extend(inner.tree.files().map(|(path, _)| join(folder, path)));
        }
    }
    // Only the package's name says how old a system may be, so that holds for our files too.
    let is_new = |remark: &Remark| match remark {
        Remark::Finding(found) => found.rule == Rule::Floor || !recorded.contains(&found.file),
        Remark::NotChecked(check) => recorded.is_empty() || check != rules::licence::NO_RECORD,
        _ => true,
    };
    for (&(os, arch), binaries) in &by_platform {
        let mut promise = infer::promise(contents, binaries, (os, arch), expected, known);
        promise.project.studio &= by_platform.len() == 1;
        replace_targets(&mut promise, expected)?;
        let mut bundle = Bundle::load(contents, binaries, promise, false);
        let code = rules::gpu_target::code_built(&bundle);
        let mut own = Vec::new();
        if expected.gfx.is_none() {
            own.extend(infer::targets(&mut bundle, &code));
        }
        own.extend(rules::check(&bundle).into_iter().filter(is_new));
        if describe(&bundle, &own, report) {
            report.gpu_code = code;
        }
        remarks.extend(own);
    }
    if by_platform.is_empty() {
        remarks.extend(rules::without_promise(contents));
    }
    remarks.extend(wheel::check(contents, by_platform.len()));
    if !left_out.is_empty() {
        remarks.push(Remark::NotChecked(format!("{}: for another platform", some_of(&left_out))));
    }
    Ok(remarks)
}

/// The same remark about a bundle that lies in `folder` of a package.
fn below(folder: &str, remark: Remark) -> Option<Remark> {
    match remark {
        Remark::Finding(found) => {
            Some(Remark::Finding(Finding { file: join(folder, &found.file), ..found }))
        }
        // The package's own size and checksums have been checked.
        Remark::NotChecked(check) if check == rules::archive::NO_ARCHIVE => None,
        other => Some(other),
    }
}

/// A sound package may hold nothing that the gate can judge, which is no fault of the package's.
fn refuse_unread(contents: &Contents, left_out: &[&str]) -> Result<()> {
    let name = &contents.name;
    let is_archive =
        |path: &&str| path.contains(".tar") || path.ends_with(".zip") || path.ends_with(".tgz");
    let inner = contents.tree.files().map(|(path, _)| path).filter(is_archive).last();
    match (left_out.first(), inner) {
        (Some(path), _) => Err(usage_error!(
            "the gate judges x64 and arm64 builds for Linux with glibc, Windows and macOS, and {name} has only others, such as {path}"
        )),
        (_, Some(inner)) => Err(usage_error!(
            "the gate does not read archives inside an archive; unpack {inner} from {name}, and gate that folder"
        )),
        (None, None) => Ok(()),
    }
}

fn replace_targets(promise: &mut Promise, expected: &Expected) -> Result<()> {
    let Some(gfx) = &expected.gfx else { return Ok(()) };
    if let Some(target) = gfx.iter().find(|target| target.backend() != promise.backend) {
        return Err(usage_error!("{target} is no target of a {} bundle", promise.backend));
    }
    promise.gfx.clone_from(gfx);
    Ok(())
}

/// Adds to the report what one part of a package was held to. The report has one promise: that of
/// the first part for this machine, or else of the first part. Returns whether this part supplied it.
fn describe(bundle: &Bundle<'_>, remarks: &[Remark], report: &mut Report) -> bool {
    let Promise { os, arch, backend, gfx, floor, .. } = &bundle.promise;
    let processor = rules::cpu_baseline::held_to(bundle);
    let terms =
        [format!("{os} {arch} {backend}"), Gfx::join(gfx, " "), floor.to_string(), processor];
    report
        .held_to
        .push(Vec::from_iter(terms.into_iter().filter(|term| !term.is_empty())).join("; "));
    let is_for_host = |promise: &Promise| (promise.os, promise.arch) == (Os::HOST, Arch::HOST);
    let is_chief = match &report.promise {
        Some(chief) => is_for_host(&bundle.promise) && !is_for_host(chief),
        None => true,
    };
    if is_chief {
        report.is_ours = bundle.is_ours;
        report.cpu_baseline = rules::cpu_baseline::oldest_processor(bundle, remarks);
        report.promise = Some(bundle.promise.clone());
    }
    is_chief
}
