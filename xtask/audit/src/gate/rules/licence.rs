//! A bundle whose record lacks a licence, or no longer describes its files.

use super::{Bundle, Remark, Rule};
use crate::formats::{BundleRecord, BundledFile, Component};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let Some(record) = &bundle.contents.record else {
        let name = BundleRecord::FILE_NAME;
        return vec![Remark::NotChecked(match &bundle.contents.newer_record {
            Some(reason) => format!("what {name} promises: it is from a newer version ({reason})"),
            None => format!("licences: the bundle has no {name} to list them"),
        })];
    };
    let mut remarks = Vec::new();
    for component in &record.components {
        remarks.extend(texts(bundle, component));
        remarks.extend(component.files.iter().filter_map(|file| changed(bundle, component, file)));
    }
    remarks
}

fn texts(bundle: &Bundle<'_>, component: &Component) -> Vec<Remark> {
    let Component { name, licence_files, files, .. } = component;
    if licence_files.is_empty() {
        let file = files.first().map_or(BundleRecord::FILE_NAME, |file| &file.path);
        let message = format!(
            "belongs to {name}, which has no licence text; put one in licenses/{name}/ beside targets.toml"
        );
        // A warning, because TheRock itself carries no text for several of its libraries.
        return vec![Rule::Licence.warning(file, message)];
    }
    let message =
        format!("is the licence text of {name}, and is missing or empty; stage the bundle again");
    let absent =
        licence_files.iter().filter(|path| bundle.contents.tree.size(path).unwrap_or(0) == 0);
    absent.map(|path| Rule::Licence.error(path, &message)).collect()
}

fn changed(bundle: &Bundle<'_>, component: &Component, file: &BundledFile) -> Option<Remark> {
    let (size, sha256) =
        (bundle.contents.tree.size(&file.path), bundle.contents.hashes.get(&file.path));
    let fact = match size {
        None => "is missing",
        Some(size) if size != file.size => "has another size",
        // A file has no hash only if it is damaged, which is reported already.
        Some(_) if sha256.is_some_and(|it| !it.eq_ignore_ascii_case(&file.sha256)) => {
            "has another SHA-256"
        }
        Some(_) => return None,
    };
    let message =
        format!("is recorded as part of {}, but {fact}; stage the bundle again", component.name);
    Some(Rule::Licence.error(&file.path, message))
}
