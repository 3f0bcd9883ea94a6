//! The rules. Each is a function of the loaded bundle, and `docs/gate.md` lists them.

pub mod archive;
pub mod backend;
pub mod cpu_baseline;
pub mod floor;
pub mod gpu_target;
pub mod licence;
pub mod loadable;
pub mod optional_libraries;
pub mod plugins;
pub mod resolve;
pub mod search_path;
pub mod signature;
pub mod strings;
pub mod visual_cpp;
pub mod wrong_copy;

use crate::bundle::{Bundle, Contents};
use crate::report::{Remark, Rule};
use crate::studio;

const RULES: &[fn(&Bundle<'_>) -> Vec<Remark>] = &[
    archive::check,
    loadable::check,
    resolve::check,
    wrong_copy::check,
    visual_cpp::check,
    floor::check,
    search_path::check,
    backend::check,
    plugins::check,
    gpu_target::check,
    backend::check_data_files,
    cpu_baseline::check,
    strings::check,
    optional_libraries::check,
    licence::check,
    signature::check,
    studio::check,
];

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    RULES.iter().flat_map(|rule| rule(bundle)).collect()
}

/// All that can be said of contents that hold no readable binary.
pub fn without_promise(contents: &Contents) -> Vec<Remark> {
    let mut remarks = archive::members(contents);
    let message = "holds no program or library that can be read; gate a finished bundle";
    remarks.push(Rule::Archive.error(&contents.name, message));
    remarks
}
