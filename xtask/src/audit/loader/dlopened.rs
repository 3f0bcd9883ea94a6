//! Libraries that others open by name at run time, and that therefore no header lists.

use crate::model::Os;

pub(super) struct Companion {
    os: Os,
    /// The start of the opener's file name.
    opener: &'static str,
    pub name: &'static str,
    /// The start of the names that it has had in other releases, any of which is accepted.
    pub other_names: Option<&'static str>,
    pub required: bool,
}

const COMPANIONS: &[Companion] = &[
    // Without comgr, HIP starts and finds no device.
    Companion {
        os: Os::Linux,
        opener: "libamdhip64.so",
        name: "libamd_comgr.so.3",
        other_names: Some("libamd_comgr.so."),
        required: true,
    },
    Companion {
        os: Os::Windows,
        opener: "amdhip64",
        name: "amd_comgr.dll",
        other_names: Some("amd_comgr"),
        required: true,
    },
    // Only under WSL.
    Companion {
        os: Os::Linux,
        opener: "libhsa-runtime64.so",
        name: "librocdxg.so",
        other_names: None,
        required: false,
    },
];

/// What `library_name` cannot work without, beyond what it links.
pub fn opened_at_run_time(os: Os, library_name: &str) -> Vec<String> {
    let required = of(os, library_name).filter(|companion| companion.required);
    required.map(|companion| companion.name.to_owned()).collect()
}

pub(super) fn of(os: Os, library_name: &str) -> impl Iterator<Item = &'static Companion> + use<> {
    let name = super::file_name(library_name).to_lowercase();
    COMPANIONS.iter().filter(move |it| it.os == os && name.starts_with(it.opener))
}
