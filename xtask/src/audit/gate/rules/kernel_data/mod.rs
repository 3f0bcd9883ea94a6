//! ROCm kernel files that are missing where their library will look.
//!
//! All of them are loaded at first use, so a bundle without them starts and lists its GPU.

mod kpack;
mod tensile;

use std::collections::BTreeMap;

use indicatif::HumanBytes;

use super::{Bundle, Remark, Rule};
use crate::audit::loader;
use crate::model::{Backend, Gfx};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    if bundle.promise.backend != Backend::Rocm || bundle.promise.gfx.is_empty() {
        return Vec::new();
    }
    let mut remarks = kpack::check(bundle);
    remarks.extend(bundle.loaded().into_keys().flat_map(|path| tensile::check(bundle, path)));
    remarks.extend(unused_data(bundle));
    remarks
}

/// The promised targets on which the vendor library at `path` is called. rocBLAS always links
/// hipBLASLt, but on most cards never uses it.
pub fn targets_using<'a>(
    bundle: &'a Bundle<'_>,
    path: &str,
) -> impl Iterator<Item = &'a Gfx> + use<'a> {
    let is_hipblaslt = loader::stem(path) == "hipblaslt";
    bundle.promise.gfx.iter().filter(move |gfx| !is_hipblaslt || gfx.uses_hipblaslt_by_default())
}

fn unused_data(bundle: &Bundle<'_>) -> Option<Remark> {
    let is_kernel_data = |path: &str| path.ends_with(".kpack") || path.contains("library/");
    let mut sizes: BTreeMap<Gfx, u64> = BTreeMap::new();
    for (path, size) in bundle.contents.tree.files().filter(|(path, _)| is_kernel_data(path)) {
        if let Some(gfx) = Gfx::named_in(path).filter(|gfx| !bundle.promise.gfx.contains(gfx)) {
            *sizes.entry(gfx).or_default() += size;
        }
    }
    let size = HumanBytes(sizes.values().sum());
    let targets: Vec<Gfx> = sizes.into_keys().collect();
    let message = format!(
        "holds {size} of kernel data for {}, for which the backend was not built; leave it out",
        Gfx::join(&targets, ", ")
    );
    (!targets.is_empty()).then(|| Rule::KernelData.warning(&bundle.contents.name, message))
}
