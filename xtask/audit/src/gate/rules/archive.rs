//! An archive that does not unpack into a whole bundle, or that GitHub will not take.

use std::collections::BTreeMap;

use indicatif::HumanBytes;

use super::{Bundle, Contents, Remark, Rule};
use crate::binary::Kind;
use crate::model::tree::{Node, file_name, folder_of};
use crate::model::{ASSET_LIMIT, Os, Product, Severity};
use crate::studio;

const LONGEST_FILE_NAME: usize = 255;
/// What is not checked in a folder.
pub const NO_ARCHIVE: &str = "the zip's size, CRCs and compression: this is a folder";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = members(bundle.contents);
    remarks.extend(budget(bundle));
    for (path, _) in bundle.contents.tree.nodes() {
        if let (Os::Windows, Some(fault)) = (bundle.promise.os, windows_fault(file_name(path))) {
            remarks.push(Rule::Archive.error(path, format!("{fault}; rename it")));
        }
    }
    remarks.extend(symlinks(bundle));
    remarks.extend(modes(bundle));
    let project = &bundle.promise.project;
    match bundle.promise.product {
        _ if bundle.is_discovered() => {}
        Product::Programs => {
            remarks.extend(project.programs.iter().filter_map(|stem| program(bundle, stem)))
        }
        Product::Library if bundle.products.is_empty() => {
            let remedy =
                project.library_switch.iter().map(|switch| format!("; build with {switch}=ON"));
            let message =
                format!("holds no usable {} library{}", project.library, String::from_iter(remedy));
            remarks.push(Rule::Archive.error(&bundle.contents.name, message));
        }
        Product::Library => {}
    }
    remarks
}

fn program(bundle: &Bundle<'_>, stem: &str) -> Option<Remark> {
    let name = bundle.promise.os.executable(stem);
    let paths = bundle.contents.tree.files().map(|(path, _)| path);
    match paths
        .filter(|path| file_name(path) == name)
        .max_by_key(|path| bundle.binaries.contains_key(path))
    {
        Some(path) if bundle.binaries.contains_key(path) => None,
        Some(path) => Some(Rule::Loadable.error(path, "is not a program; ship the built one")),
        None => {
            // Another pipeline never promised more than the main program.
            let is_optional = !bundle.is_ours && stem != bundle.promise.project.programs[0];
            let severity = if is_optional { Severity::Warning } else { Severity::Error };
            Some(Rule::Archive.at(severity, &name, format!("is missing; build the {stem} target")))
        }
    }
}

/// tar keeps a symlink, but Python's zipfile and Windows' Explorer make a text file of it.
fn symlinks(bundle: &Bundle<'_>) -> Vec<Remark> {
    let tree = &bundle.contents.tree;
    let links = tree.nodes().filter_map(|(path, node)| {
        let Node::Symlink { target } = node else { return None };
        let fault = if bundle.contents.is_zip() {
            "which many programs unpack from a zip as a text file"
        } else if tree.find(bundle.promise.os, "", path).is_none() {
            "which is not in the bundle"
        } else {
            return None;
        };
        let message =
            format!("is a symlink to {target}, {fault}; ship the file itself under this name");
        Some(Rule::Archive.error(path, message))
    });
    links.collect()
}

/// The checks that need no promise.
pub fn members(contents: &Contents) -> Vec<Remark> {
    let mut remarks = colliding_names(contents);
    for name in &contents.raw_names {
        if let Some(fault) = name_fault(name) {
            remarks
                .push(Rule::Archive.error(name, format!("has an unsafe name: {fault}; rename it")));
        }
    }
    if let Some(size @ ASSET_LIMIT..) = contents.archive_size {
        let message = format!(
            "is {}, and GitHub takes only assets under 2 GiB; build for fewer GPU targets",
            HumanBytes(size)
        );
        remarks.push(Rule::Archive.error(&contents.name, message));
    }
    remarks
}

fn name_fault(name: &str) -> Option<&'static str> {
    let has_drive = name.get(1..2) == Some(":");
    if name.starts_with('/') || has_drive {
        Some("it is an absolute path")
    } else if name.split('/').any(|step| step == "..") {
        Some("`..` can lead out of the install folder")
    } else if name.contains('\\') {
        Some("only Windows takes a backslash for a separator")
    } else if name.split('/').any(|step| step.len() > LONGEST_FILE_NAME) {
        Some("file systems take no more than 255 bytes for one name")
    } else if name.contains(char::is_control) {
        Some("it has a control character")
    } else {
        None
    }
}

/// Why Windows would refuse or change a name.
fn windows_fault(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or(name).to_lowercase();
    let is_port = stem.len() == 4
        && (stem.starts_with("com") || stem.starts_with("lpt"))
        && stem.ends_with(|digit: char| digit.is_ascii_digit());
    if name.contains(['<', '>', ':', '"', '|', '?', '*']) {
        Some("has a character that Windows forbids")
    } else if name.ends_with(['.', ' ']) {
        Some("ends in a dot or space, which Windows drops")
    } else if is_port || ["aux", "con", "nul", "prn"].contains(&&*stem) {
        Some("is the name of a device on Windows")
    } else {
        None
    }
}

fn colliding_names(contents: &Contents) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut seen = BTreeMap::new();
    for (path, _) in contents.tree.nodes() {
        if let Some(other) = seen.insert(path.to_lowercase(), path) {
            let message = format!(
                "differs from {other} only by case, so one replaces the other on Windows and \
                 macOS; rename it"
            );
            remarks.push(Rule::Archive.error(path, message));
        }
        if contents.tree.node(folder_of(path)).is_some_and(|node| *node != Node::Folder) {
            let message =
                "is both a file and a folder, or a link that files are written through; rename one";
            remarks.push(Rule::Archive.error(folder_of(path), message));
        }
    }
    remarks
}

fn budget(bundle: &Bundle<'_>) -> Option<Remark> {
    let Some(size) = bundle.contents.archive_size else {
        return Some(Remark::NotChecked(NO_ARCHIVE.to_owned()));
    };
    let budget = bundle.promise.size_budget_mib.filter(|mib| size > mib.saturating_mul(1 << 20))?;
    let message = format!(
        "is {}, over the leg's budget of {budget} MiB; find what grew, or raise size_budget_mib",
        HumanBytes(size)
    );
    Some(Rule::Archive.error(&bundle.contents.name, message))
}

fn modes(bundle: &Bundle<'_>) -> Vec<Remark> {
    let lacks_mode = |path: &&&str| {
        bundle.promise.os != Os::Windows
            && bundle.binaries[*path].kind == Kind::Program
            && bundle.contents.not_executable.contains(**path)
    };
    // pip and npm set the modes of the programs that a package offers, and the rest are leftovers.
    let severity = match bundle.interpreter {
        Some(_) => Severity::Warning,
        None => studio::severity_of_missing_mode(bundle),
    };
    let message = "is not executable; run `chmod +x` on it before packing";
    let programs = bundle.products.iter().filter(lacks_mode);
    programs.map(|path| Rule::Loadable.at(severity, path, message)).collect()
}
