//! The rules. Each is a function of the loaded bundle, and `docs/gate.md` lists them.

mod archive;
mod backend;
mod cpu_baseline;
mod floor;
mod gpu_target;
mod kernel_data;
mod licence;
mod loadable;
mod plugins;
mod resolve;
mod search_path;
mod signature;
mod strings;
mod studio;
#[cfg(test)]
mod tests;
mod visual_cpp;
mod wrong_copy;

pub use self::cpu_baseline::oldest_processor;
pub use self::gpu_target::targets_built;
use super::Rule;
use super::bundle::Bundle;
use super::contents::Contents;
use super::report::Remark;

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
    kernel_data::check,
    cpu_baseline::check,
    strings::check,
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
