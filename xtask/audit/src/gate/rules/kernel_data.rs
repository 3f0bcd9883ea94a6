//! Kernel files that are missing or damaged where a GPU runtime's library will look for them.

use super::{Bundle, Remark, Rule};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let data = &bundle.promise.backend.description().libraries.check_kernel_data;
    let faults = data.iter().flat_map(|check| check(&bundle.shipped()));
    faults.map(|fault| Rule::KernelData.found(fault)).collect()
}
