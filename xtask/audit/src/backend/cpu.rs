//! The processor. Every bundle has this backend, alone or beside one for a GPU.

use super::{Description, Devices, Evidence, Ggml, Libraries};
use crate::model::tree::library_stem;
use crate::model::{Backend, Os};

const TARGET: &str = "ggml-cpu";

pub const DESCRIPTION: Description = Description {
    backend: Backend::Cpu,
    systems: &Os::ALL,
    name_words: &[],
    ggml: Ggml { switch: None, target: TARGET, define: None, source_file: None },
    evidence: Evidence {
        name: "ggml's CPU code",
        is_in: |file| library_stem(file.path).starts_with(TARGET),
        check: |_, _| None,
    },
    libraries: Libraries::NONE,
    data_files: None,
    devices: Devices { names: &["CPU"], ..Devices::NONE },
    targets: None,
};
