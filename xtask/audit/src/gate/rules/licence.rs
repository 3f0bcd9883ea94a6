//! A bundle whose record lacks a licence, or no longer describes its files.

use std::collections::BTreeSet;

use super::{Bundle, Remark, Rule};
use crate::formats::{BundleRecord, BundledFile, Component};
use crate::model::Severity;
use crate::model::tree::{Node, file_name, folder_of};

/// What is not checked in a stranger's bundle.
pub const NO_RECORD: &str = "licences: the bundle has no sd-bundle.json to list them";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let Some(record) = &bundle.contents.record else {
        let name = BundleRecord::FILE_NAME;
        let reason = match &bundle.contents.newer_record {
            Some(reason) => format!("what {name} promises: it is from a newer version ({reason})"),
            None => NO_RECORD.to_owned(),
        };
        let mut remarks = outside_the_top_folder(bundle);
        remarks.push(Remark::NotChecked(reason));
        return remarks;
    };
    let mut remarks = unlisted(bundle, record);
    for component in &record.components {
        remarks.extend(texts(bundle, component));
        remarks.extend(component.files.iter().filter_map(|file| changed(bundle, component, file)));
    }
    remarks
}

/// Every file and symlink.
fn members<'a>(bundle: &Bundle<'a>) -> impl Iterator<Item = &'a str> {
    let nodes = bundle.contents.tree.nodes();
    nodes.filter(|(_, node)| **node != Node::Folder).map(|(path, _)| path)
}

/// A file that the record does not list has no known origin, and may be a leaked one.
fn unlisted(bundle: &Bundle<'_>, record: &BundleRecord) -> Vec<Remark> {
    let mut unlisted: BTreeSet<&str> = members(bundle).collect();
    unlisted.remove(BundleRecord::FILE_NAME);
    for component in &record.components {
        let files = component.files.iter().map(|file| &file.path);
        for path in files.chain(&component.licence_files) {
            unlisted.remove(path.as_str());
        }
    }
    let provenance_file = record.provenance_file.as_deref();
    if let Some(path) = provenance_file.or_else(|| likely_provenance_file(bundle, &unlisted)) {
        unlisted.remove(path);
    }
    let name = BundleRecord::FILE_NAME;
    let message = format!("is not among the files that {name} lists; remove it");
    unlisted.iter().map(|path| Rule::Licence.error(path, &message)).collect()
}

/// An older record does not name its provenance file, so one plain file at the top passes for it.
fn likely_provenance_file<'a>(bundle: &Bundle<'_>, paths: &BTreeSet<&'a str>) -> Option<&'a str> {
    let is_plain_file = |path: &str| {
        bundle.contents.tree.size(path).is_some() && !bundle.binaries.contains_key(path)
    };
    let candidates = paths.iter().filter(|path| !path.contains('/') && is_plain_file(path));
    candidates.max_by_key(|path| path.ends_with("BUILD.txt")).copied()
}

/// With a file beside its top folder, an archive's record lies one folder down and is not read.
fn outside_the_top_folder(bundle: &Bundle<'_>) -> Vec<Remark> {
    if bundle.contents.archive_size.is_none() {
        return Vec::new();
    }
    let records = members(bundle).filter(|path| file_name(path) == BundleRecord::FILE_NAME);
    // A stranger's package may hold one of our bundles among its own files.
    let is_top_folder = |folder: &&str| {
        let names_archive = bundle.contents.name.starts_with(&format!("{folder}."));
        !folder.is_empty() && (bundle.is_ours || names_archive)
    };
    let Some(folder) = records.map(folder_of).find(is_top_folder) else { return Vec::new() };
    let inside = format!("{folder}/");
    let message = format!("lies outside the bundle's folder, {folder}; remove it");
    let outside = members(bundle).filter(|path| !path.starts_with(&inside));
    outside.map(|path| Rule::Licence.error(path, &message)).collect()
}

fn texts(bundle: &Bundle<'_>, component: &Component) -> Vec<Remark> {
    let Component { name, licence_files, files, .. } = component;
    if licence_files.is_empty() {
        let file = files.first().map_or(BundleRecord::FILE_NAME, |file| &file.path);
        let message = format!(
            "belongs to {name}, which has no licence text; put one in licenses/{name}/ beside targets.toml"
        );
        // The GNU licences allow no copy without their text. Of other terms too little is known here.
        let is_gnu = component.licence.as_ref().is_some_and(|licence| licence.contains("GPL"));
        let severity = if is_gnu { Severity::Error } else { Severity::Warning };
        return vec![Rule::Licence.at(severity, file, message)];
    }
    let message =
        format!("is the licence text of {name}, and is missing or empty; stage the bundle again");
    let absent =
        licence_files.iter().filter(|path| bundle.contents.tree.size(path).unwrap_or(0) == 0);
    absent.map(|path| Rule::Licence.error(path, &message)).collect()
}

fn changed(bundle: &Bundle<'_>, component: &Component, file: &BundledFile) -> Option<Remark> {
    let sha256 = bundle.contents.hashes.get(&file.path);
    let fact = match bundle.contents.tree.size(&file.path) {
        None => "is missing",
        Some(size) if size != file.size => "has another size",
        // A file has no hash only if it is damaged, which is reported already.
        Some(_) if sha256.is_some_and(|actual| !actual.eq_ignore_ascii_case(&file.sha256)) => {
            "has another SHA-256"
        }
        Some(_) => return None,
    };
    let message =
        format!("is recorded as part of {}, but {fact}; stage the bundle again", component.name);
    Some(Rule::Licence.error(&file.path, message))
}
