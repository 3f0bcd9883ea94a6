//! Checks the files in which ROCm's libraries keep their kernels.
//!
//! All of them are loaded at first use, so a bundle without them starts and lists its GPU.

mod catalogue;
mod kpack;
mod tensile;

use std::collections::BTreeMap;

use indicatif::HumanBytes;

use super::targets::is_called_on;
use crate::backend::{Fault, Shipped};
use crate::model::Gfx;

pub fn check(bundle: &Shipped<'_>) -> Vec<Fault> {
    if bundle.promise.gfx.is_empty() {
        return Vec::new();
    }
    let mut faults = kpack::check(bundle);
    faults.extend(bundle.loaded.keys().flat_map(|path| tensile::check(bundle, path)));
    faults.extend(unused_data(bundle));
    faults
}

/// The promised targets on which the vendor library at `path` is called.
fn targets_using<'a>(bundle: &'a Shipped<'_>, path: &'a str) -> impl Iterator<Item = &'a Gfx> {
    bundle.promise.gfx.iter().filter(|gfx| is_called_on(path, gfx))
}

fn unused_data(bundle: &Shipped<'_>) -> Option<Fault> {
    let is_kernel_data = |path: &str| path.ends_with(".kpack") || path.contains("library/");
    let mut sizes: BTreeMap<Gfx, u64> = BTreeMap::new();
    for (path, size) in bundle.tree.files().filter(|(path, _)| is_kernel_data(path)) {
        if let Some(gfx) = Gfx::named_in(path).filter(|gfx| !bundle.promise.gfx.contains(gfx)) {
            *sizes.entry(gfx).or_default() += size;
        }
    }
    let size = HumanBytes(sizes.values().sum());
    let targets: Vec<Gfx> = sizes.into_keys().collect();
    let holds = format!("holds {size} of kernel data for {}", Gfx::join(&targets, ", "));
    (!targets.is_empty()).then(|| match bundle.promise.profile {
        Some(_) => Fault::error(
            bundle.name,
            format!("{holds}, which the profile does not serve; leave it out"),
        ),
        None => Fault::warning(
            bundle.name,
            format!("{holds}, for which the backend was not built; leave it out"),
        ),
    })
}
