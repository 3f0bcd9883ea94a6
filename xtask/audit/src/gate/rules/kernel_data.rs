//! Kernel files that are missing or damaged where a GPU runtime's library will look for them.

use super::{Bundle, Remark, Rule};
use crate::binary::code_object;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let Some(check) = bundle.promise.backend.description().libraries.check_kernel_data else {
        return Vec::new();
    };
    let faults = check(&bundle.shipped()).into_iter().map(|fault| Rule::KernelData.found(fault));
    let unknown = bundle.promise.gfx.iter().filter(|gfx| !code_object::is_known(&gfx.to_string()));
    let skipped = unknown.map(|gfx| {
        Remark::NotChecked(format!("which GPU the code objects for {gfx} are for: it is too new"))
    });
    faults.chain(skipped).collect()
}
