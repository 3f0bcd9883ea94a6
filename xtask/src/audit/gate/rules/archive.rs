//! An archive that Studio cannot install, or that GitHub will not take.

use std::collections::BTreeMap;

use indicatif::HumanBytes;

use super::{Bundle, Contents, Remark, Rule};
use crate::audit::gate::bundle::{Source, is_product_file};
use crate::model::tree::{Node, file_name, folder_of, join};
use crate::model::{ASSET_LIMIT, Os, Product, Severity};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = members(bundle.contents);
    remarks.extend(budget(bundle));
    for (path, _) in bundle.contents.tree.nodes().filter(|_| bundle.promise.os == Os::Windows) {
        let fault = windows_fault(file_name(path));
        remarks.extend(fault.map(|fault| Rule::Archive.error(path, format!("{fault}; rename it"))));
    }
    match bundle.promise.product {
        Product::Programs => {
            remarks.extend(Product::Programs.targets().iter().filter_map(|it| program(bundle, it)));
            remarks.extend(shared_core(bundle));
        }
        Product::Library if bundle.products.is_empty() => remarks.push(Rule::Archive.error(
            &bundle.contents.name,
            "holds no usable stable-diffusion library; build with SD_BUILD_SHARED_LIBS=ON",
        )),
        Product::Library => {}
    }
    remarks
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
    for (path, node) in contents.tree.nodes() {
        if let Node::Symlink { target } = node {
            let message = format!(
                "is a symlink to {target}, which an older Studio unpacks as a text file; \
                 ship the file itself under the name that is loaded"
            );
            remarks.push(Rule::Archive.error(path, message));
        }
    }
    if let Some(size @ ASSET_LIMIT..) = contents.zip_size {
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
        if contents.tree.size(folder_of(path)).is_some() {
            let message = "is both a file and a folder; rename one";
            remarks.push(Rule::Archive.error(folder_of(path), message));
        }
    }
    remarks
}

fn budget(bundle: &Bundle<'_>) -> Option<Remark> {
    let Some(size) = bundle.contents.zip_size else {
        return Some(Remark::NotChecked(
            "the zip's size, CRCs and compression: this is a folder".to_owned(),
        ));
    };
    let budget = bundle.promise.size_budget_mib.filter(|mib| size > mib.saturating_mul(1 << 20))?;
    let message = format!(
        "is {}, over the leg's budget of {budget} MiB; find what grew, or raise size_budget_mib",
        HumanBytes(size)
    );
    Some(Rule::Archive.error(&bundle.contents.name, message))
}

fn program(bundle: &Bundle<'_>, stem: &str) -> Option<Remark> {
    let name = bundle.promise.os.executable(stem);
    let paths = bundle.contents.tree.files().map(|(path, _)| path);
    let copies: Vec<&str> = paths.filter(|path| file_name(path) == name).collect();
    let top_folder = bundle.contents.top_folder.as_deref().unwrap_or_default();
    match (copies.iter().find(|path| studio_looks_at(&join(top_folder, path))), copies.first()) {
        (Some(path), _) if bundle.binaries.contains_key(path) => None,
        (Some(path), _) => Some(Rule::Loadable.error(path, "is not a program; ship the built one")),
        (None, Some(path)) => {
            Some(Rule::Archive.error(
                path,
                "lies where Studio does not look; move it to the top folder or its bin/",
            ))
        }
        (None, None) => {
            // Studio can do without the server, and a stranger never promised it.
            let is_optional = stem == "sd-server" && bundle.source == Source::Inferred;
            let severity = if is_optional { Severity::Warning } else { Severity::Error };
            let message = format!("is missing, and Studio runs it; build the {stem} target");
            Some(Rule::Archive.at(severity, &name, message))
        }
    }
}

fn studio_looks_at(path_in_zip: &str) -> bool {
    let folders: Vec<&str> = folder_of(path_in_zip).split('/').collect();
    matches!(folders[..], [_] | [_, "bin"] | ["build", "bin", "Release"])
}

/// Studio searches the program's own bytes for the names of the models that it supports.
fn shared_core(bundle: &Bundle<'_>) -> Option<Remark> {
    let path = bundle.loaded().into_keys().find(|path| is_product_file(Product::Library, path))?;
    let message = "is a shared library, so Studio cannot tell which models the programs support; \
                   build with SD_BUILD_SHARED_LIBS=OFF";
    Some(Rule::Archive.warning(path, message))
}
