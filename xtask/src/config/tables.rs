//! Validates the tables of `targets.toml` that all legs share.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use toml::Spanned;

use super::diagnostic::Diagnostic;
use super::schema::{LegEntry, TargetsFile};
use super::{SourceSettings, Submodule, inheritance};
use crate::backend::GPUS;
use crate::host::text::is_hex;
use crate::model::{Download, Fix, Signer, SourceText, StringRule, is_plain};

const NOT_INSIDE: &str =
    "each path must lie inside the source; write it without `..` or a leading /";

pub fn faults(file: &TargetsFile) -> Vec<Diagnostic> {
    let mut faults = faults_in("sources", &file.sources, source_fault);
    faults.extend(faults_in("fixes", &file.fixes, fix_fault));
    faults.extend(faults_in("strings", &file.strings, string_fault));
    faults.extend(faults_in("downloads", &file.downloads, download_fault));
    faults.extend(faults_in("signers", &file.signers, signer_fault));
    for (path, rule) in file.submodules.iter().flatten() {
        let problem = format!("the submodule `{}` cannot be fetched", path.display());
        let remedy = submodule_fault(path, rule.get_ref());
        faults.extend(remedy.map(|remedy| Diagnostic::at(rule, problem, remedy)));
    }
    for defaults in &file.defaults {
        if let Err(error) = globset::Glob::new(defaults.select.get_ref()) {
            let remedy = error.kind().to_string();
            faults.push(Diagnostic::at(&defaults.select, "this is not a glob", remedy));
        }
        if let Some(id) = &defaults.id {
            faults.push(Diagnostic::at(id, "an id belongs to one leg", "choose legs by `select`"));
        }
    }
    if let Some(release) = &file.release
        && let name = &release.get_ref().provenance_file
        && !is_plain(name)
    {
        let problem = format!("`{name}` cannot be the provenance file");
        faults.push(Diagnostic::at(release, problem, "give a plain file name"));
    }
    faults
}

/// Describes each entry that takes effect only through a leg, and that no leg names.
pub fn unused_entries(file: &TargetsFile) -> Vec<String> {
    type Names = fn(&LegEntry) -> &[Spanned<String>];
    let tables: [(&str, Vec<&String>, Names); 4] = [
        ("fixes", file.fixes.keys().collect(), |leg| &leg.fixes),
        ("strings", file.strings.keys().collect(), |leg| &leg.strings),
        ("downloads", file.downloads.keys().collect(), |leg| &leg.downloads),
        ("signers", file.signers.keys().collect(), |leg| leg.signer.as_slice()),
    ];
    let mut unused = Vec::new();
    for (table, names, named_by) in tables {
        let key = if table == "signers" { "signer" } else { table };
        let used: Vec<&String> = file.leg.iter().flat_map(named_by).map(Spanned::get_ref).collect();
        unused.extend(names.into_iter().filter(|name| !used.contains(name)).map(|name| {
            format!(
                "no leg names [{table}.{name}], so it does nothing; add \"{name}\" to a leg's \
                 `{key}`, or remove it"
            )
        }));
    }
    for pattern in file.defaults.iter().map(|defaults| defaults.select.get_ref()) {
        if !file.leg.iter().any(|leg| inheritance::selects(pattern, leg.id.get_ref())) {
            unused.push(format!(
                "`{pattern}` selects no leg; correct that entry of [[defaults]], or remove it"
            ));
        }
    }
    unused
}

fn faults_in<T>(
    table: &str,
    entries: &BTreeMap<String, Spanned<T>>,
    remedy: fn(&T) -> Option<String>,
) -> Vec<Diagnostic> {
    let faults = entries.iter().filter_map(|(name, entry)| {
        let problem = format!("[{table}.{name}] cannot be used");
        Some(Diagnostic::at(entry, problem, remedy(entry.get_ref())?))
    });
    faults.collect()
}

fn source_fault(source: &SourceSettings) -> Option<String> {
    let series = source.patch_series.iter().flat_map(|series| [&series.folder, &series.target]);
    let remedy = match (&source.git, &source.package) {
        (Some(_), Some(_)) | (None, None) => "give either `git` or `package`",
        (None, _) if source.sha256.is_none() || source.tag.is_none() => {
            "a package needs its `sha256` and a `tag`"
        }
        _ if source.sha256.as_ref().is_some_and(|sha256| !is_hex(sha256, 64)) => {
            "`sha256` must be 64 hex digits"
        }
        (None, _) if !source.pins.is_empty() || source.pins_file.is_some() => {
            "a package has no history to merge pins into"
        }
        _ if source.pins.iter().any(|pin| !is_hex(&pin.commit, 40)) => {
            "each pin needs the full 40-digit hash of its commit"
        }
        _ if !series.chain(&source.pins_file).all(|path| is_inside(path)) => NOT_INSIDE,
        _ if !source
            .patches
            .iter()
            .all(|patch| is_inside(patch.folder.strip_prefix(".").unwrap_or(&patch.folder))) =>
        {
            NOT_INSIDE
        }
        _ if has_repeat(&source.patches) || has_repeat(&source.patch_series) => {
            "a patch applies once; remove the repeated entry of `patches` or `patch_series`"
        }
        _ => return None,
    };
    Some(remedy.to_owned())
}

fn has_repeat<T: PartialEq>(items: &[T]) -> bool {
    items.iter().enumerate().any(|(index, item)| items[..index].contains(item))
}

fn fix_fault(fix: &Fix) -> Option<String> {
    match fix {
        Fix { commit: Some(_), file: None, text: None, .. }
        | Fix { commit: None, file: Some(_), text: Some(_), .. } => condition_fault(&fix.when),
        _ => Some("give either `commit`, or `file` with `text`".to_owned()),
    }
}

fn string_fault(rule: &StringRule) -> Option<String> {
    if rule.feature.is_none() && (rule.cpu_fallback || !rule.gfx.is_empty()) {
        return Some("`gfx` and `cpu_fallback` describe a feature; add `feature`".to_owned());
    }
    if rule.feature.is_some() && !rule.present {
        return Some("a feature is proved by a text that is there; set present = true".to_owned());
    }
    let gfx_fault = |pattern: &String| match globset::Glob::new(pattern) {
        Err(error) => Some(error.to_string()),
        Ok(glob) => (!GPUS.iter().any(|gpu| glob.compile_matcher().is_match(&gpu.target)))
            .then(|| format!("`{pattern}` matches no GPU target; write it like gfx11?? or sm_89")),
    };
    rule.gfx.iter().find_map(gfx_fault).or_else(|| condition_fault(&rule.when))
}

fn condition_fault(condition: &Option<SourceText>) -> Option<String> {
    let file = &condition.as_ref()?.file;
    match globset::Glob::new(file) {
        Err(error) => Some(error.to_string()),
        Ok(_) => (!is_inside(Path::new(file))).then(|| NOT_INSIDE.to_owned()),
    }
}

fn download_fault(download: &Download) -> Option<String> {
    let remedy = match download {
        _ if !is_hex(&download.sha256, 64) => "`sha256` must be 64 hex digits",
        _ if !is_inside(&download.folder) => "`folder` must be a folder inside the archive",
        _ if !is_plain(&download.option) || !is_plain(&download.define) => {
            "`option` and `define` are the bare names of CMake variables"
        }
        _ => return None,
    };
    Some(remedy.to_owned())
}

fn signer_fault(signer: &Signer) -> Option<String> {
    let is_variable = |name: &String| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let remedy = match (signer.command.first(), &signer.url, &signer.sha256) {
        (None, ..) => "`command` needs at least a program",
        _ if !signer.secrets.iter().all(is_variable) => {
            "`secrets` lists the names of environment variables, without their values"
        }
        (Some(program), Some(_), Some(sha256)) if is_plain(program) && is_hex(sha256, 64) => {
            return None;
        }
        (_, None, None) => return None,
        _ => "a download needs `url`, its `sha256`, and a bare file name first in `command`",
    };
    Some(remedy.to_owned())
}

fn submodule_fault(path: &Path, rule: &Submodule) -> Option<&'static str> {
    match rule {
        _ if !is_inside(path) => Some(NOT_INSIDE),
        Submodule::Keep(paths) if paths.is_empty() => Some("to keep nothing, write \"skip\""),
        Submodule::Keep(paths) if !paths.iter().all(|path| is_inside(path)) => {
            Some("write each kept path relative to the submodule, without `..`")
        }
        _ => None,
    }
}

fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}
