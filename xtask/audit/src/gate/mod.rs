//! Checks a bundle by reading it: for any system, from any host, and without running it.
//!
//! This module chooses the promise. [`Bundle`] works out what a loader would load, and [`rules`]
//! judge the result.

mod infer;
pub mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::bundle::{Bundle, Contents};
use crate::model::{Arch, Floor, Gfx, Project, Promise, Version};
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
    let Some((mut promise, is_ours)) = choose_promise(&contents, expected, known) else {
        report.extend(rules::without_promise(&contents));
        report.merge_repeats();
        return Ok(report);
    };
    if let Some(gfx) = &expected.gfx {
        if let Some(target) = gfx.iter().find(|target| target.backend() != promise.backend) {
            return Err(usage_error!("{target} is no target of a {} bundle", promise.backend));
        }
        promise.gfx.clone_from(gfx);
    }
    let binaries = contents.binaries_for(promise.arch);
    let mut bundle = Bundle::load(&contents, &binaries, promise, is_ours);
    report.gpu_code = match is_ours {
        true => bundle.promise.code().unwrap_or_default(),
        false => rules::gpu_target::code_built(&bundle),
    };
    if !is_ours && expected.gfx.is_none() {
        let built = report.gpu_code.native.iter().filter_map(|name| name.parse().ok());
        bundle.promise.gfx = Vec::from_iter(BTreeSet::from_iter(built));
    }
    let mut remarks = rules::check(&bundle);
    if !is_ours {
        remarks.extend(other_slices(&bundle));
    }
    report.extend(remarks);
    report.merge_repeats();
    if let unknown @ [_, ..] = &bundle.promise.not_understood[..] {
        report.not_checked.push(format!("what a newer version promised as {}", unknown.join(", ")));
    }
    report.is_ours = is_ours;
    report.cpu_baseline = rules::cpu_baseline::oldest_processor(&bundle, &report);
    report.promise = Some(bundle.promise);
    Ok(report)
}

/// A universal bundle whose name gives no processor promises to run on both.
fn other_slices(bundle: &Bundle<'_>) -> Vec<Remark> {
    let is_universal = bundle.products.iter().any(|path| bundle.contents.slices[*path].len() > 1);
    if !is_universal || infer::named_arch(&bundle.contents.name).is_some() {
        return Vec::new();
    }
    let arch = if bundle.promise.arch == Arch::X64 { Arch::Arm64 } else { Arch::X64 };
    let binaries = bundle.contents.binaries_for(arch);
    let mut promise = Promise { arch, ..bundle.promise.clone() };
    // No Mac with Apple silicon has an older system, whatever the name says.
    if arch == Arch::Arm64 {
        promise.floor.macos = promise.floor.macos.map(|floor| floor.max(Version::new(&[11, 0])));
    }
    rules::check(&Bundle::load(bundle.contents, &binaries, promise, bundle.is_ours))
}

/// Also says whether the promise was stated, and not merely inferred.
fn choose_promise(
    contents: &Contents,
    expected: &Expected,
    known: &Known,
) -> Option<(Promise, bool)> {
    // Users choose a download by its name, so a record that contradicts the name is ignored.
    let recorded = (contents.record.as_ref().map(|record| &record.promise))
        .filter(|promise| !infer::name_contradicts(&contents.name, promise));
    let stated = (expected.promise.as_ref())
        .or(recorded)
        .or_else(|| known.promise_of(&contents.name))
        .cloned();
    match stated {
        Some(promise) => Some((promise, true)),
        None => {
            let backend = expected.gfx.iter().flatten().next().map(Gfx::backend);
            Some((infer::promise(contents, backend, known)?, false))
        }
    }
}
