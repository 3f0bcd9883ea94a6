//! Checks the files in which ROCm's libraries keep their kernels.
//!
//! All of them are loaded at first use, so a bundle without them starts and lists its GPU.

mod catalogue;
mod kpack;
mod tensile;

use std::collections::BTreeMap;

use indicatif::HumanBytes;

use super::targets::is_called_on;
use crate::backend::Shipped;
use crate::binary::code_object;
use crate::model::tree::file_name;
use crate::model::{Gfx, Severity};
use crate::report::{Remark, Rule};

pub fn check(bundle: &Shipped<'_>) -> Vec<Remark> {
    if bundle.promise.gfx.is_empty() {
        return Vec::new();
    }
    let mut remarks = kpack::check(bundle);
    remarks.extend(bundle.loaded.keys().flat_map(|path| tensile::check(bundle, path)));
    remarks.extend(unused_data(bundle));
    for gfx in bundle.promise.gfx.iter().filter(|gfx| !code_object::is_known(&gfx.to_string())) {
        let check = format!("that the code objects for {gfx} are not another new GPU's");
        remarks.push(Remark::NotChecked(check));
    }
    remarks
}

pub fn is_data_file(path: &str, start: &[u8]) -> bool {
    start.starts_with(crate::binary::kpack::MAGIC)
        || file_name(path).starts_with("Tensile")
        || is_code_object(path)
}

fn is_code_object(path: &str) -> bool {
    path.ends_with(".co") || path.ends_with(".hsaco")
}

/// The promised targets on which the vendor library at `path` is called.
fn targets_using<'a>(bundle: &'a Shipped<'_>, path: &'a str) -> impl Iterator<Item = &'a Gfx> {
    bundle.promise.gfx.iter().filter(|gfx| is_called_on(path, gfx))
}

fn unused_data(bundle: &Shipped<'_>) -> Option<Remark> {
    let is_kernel_data = |path: &str| path.ends_with(".kpack") || path.contains("library/");
    let mut sizes: BTreeMap<Gfx, u64> = BTreeMap::new();
    for (path, size) in bundle.tree.files().filter(|(path, _)| is_kernel_data(path)) {
        if let Some(gfx) = Gfx::named_in(path).filter(|gfx| !bundle.promise.gfx.contains(gfx)) {
            *sizes.entry(gfx).or_default() += size;
        }
    }
    if sizes.is_empty() {
        return None;
    }
    let size = HumanBytes(sizes.values().sum());
    let targets = Gfx::join(&Vec::from_iter(sizes.into_keys()), ", ");
    let (severity, why) = match bundle.promise.profile {
        Some(_) => (Severity::Error, "which the profile does not serve"),
        None => (Severity::Warning, "for which the backend was not built"),
    };
    let message = format!("holds {size} of kernel data for {targets}, {why}; leave it out");
    Some(Rule::KernelData.at(severity, bundle.name, message))
}
