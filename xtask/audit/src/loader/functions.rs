//! System functions that ggml and its programs use, and that an older system lacks.
//!
//! Linux needs no such list, since its symbols carry their versions.

use crate::model::{Os, Version};

/// The first release of `os` that has `symbol`, if it is one of the recent ones.
pub fn first_release_with(os: Os, symbol: &str) -> Option<Version> {
    let (since, _) = match os {
        Os::Linux => None,
        Os::Macos => MACOS.iter().find(|(_, parts)| parts.iter().any(|it| symbol.contains(it))),
        Os::Windows => WINDOWS.iter().find(|(_, names)| names.contains(&symbol)),
    }?;
    Some(Version::new(since))
}

/// Whether ggml calls it without asking if it is there, so that a weak import is no protection.
pub fn is_called_unchecked(symbol: &str) -> bool {
    symbol.contains(NEW_LAPACK)
}

/// Ends the name of each Accelerate function when `ACCELERATE_NEW_LAPACK` is defined.
const NEW_LAPACK: &str = "$NEWLAPACK";

/// Parts of names. The mangled ones are libc++'s `std::filesystem` and `std::pmr`.
const MACOS: &[(&[u32], &[&str])] = &[
    (&[10, 15], &["$_MTLCaptureDescriptor", "NSt3__14__fs10filesystem"]),
    (&[11, 0], &["$_MTLComputePassDescriptor"]),
    (&[13, 3], &[NEW_LAPACK]),
    (&[14, 0], &["NSt3__13pmr"]),
    (&[15, 0], &["$_MTLResidencySetDescriptor"]),
    (&[26, 0], &["$_MTL4", "$_MTLTensor"]),
];

/// By the number in the product's name, as floors are.
#[rustfmt::skip]
const WINDOWS: &[(&[u32], &[&str])] = &[
    (&[8], &[
        "CreateFile2", "GetSystemTimePreciseAsFileTime", "PrefetchVirtualMemory",
        "SetThreadInformation",
    ]),
    (&[11], &[
        "GetMachineTypeAttributes", "GetProcessDefaultCpuSetMasks", "GetTempPath2A", "GetTempPath2W",
        "GetThreadSelectedCpuSetMasks", "SetProcessDefaultCpuSetMasks",
        "SetThreadSelectedCpuSetMasks",
    ]),
];
