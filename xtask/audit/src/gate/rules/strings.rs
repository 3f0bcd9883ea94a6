//! A feature that was compiled in or out, as shown by a text that the leg names.

use super::{Bundle, Remark, Rule};
use crate::bundle::Load;
use crate::model::{Backend, Gfx, Os, Scope, StringRule};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    bundle.promise.strings.iter().flat_map(|rule| apply(bundle, rule)).collect()
}

fn apply(bundle: &Bundle<'_>, rule: &StringRule) -> Vec<Remark> {
    let StringRule { text, present, severity, reason, .. } = rule;
    let not_checked = |why: &str| {
        let subject = rule.feature.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        vec![Remark::NotChecked(format!("the string \"{text}\"{subject}: {why}"))]
    };
    let applies = applies(bundle, rule);
    let breaches = match breaches(bundle, rule) {
        // A feature that the bytes show is listed, even if the source was not expected to have it.
        Ok(breaches) if breaches.is_empty() => return describe_feature(bundle, rule),
        _ if applies == Some(false) => return Vec::new(),
        Err(why) => return not_checked(why),
        Ok(_) if applies.is_none() => {
            let fact = if *present { "it is missing" } else { "it is there" };
            return not_checked(&format!("{fact}, but no record says what the source had"));
        }
        Ok(breaches) => breaches,
    };
    let verb = if *present { "lacks" } else { "contains" };
    let message = match &rule.feature {
        Some(name) => format!("{verb} \"{text}\", although its source has {name}: {reason}"),
        None => format!("{verb} \"{text}\": {reason}"),
    };
    let mut remarks =
        Vec::from_iter(breaches.iter().map(|path| Rule::Strings.at(*severity, path, &message)));
    if bundle.promise.backend != Backend::Cpu && (rule.cpu_fallback || rule.feature.is_none()) {
        remarks.push(Remark::CpuFallback(reason.clone()));
    }
    remarks
}

/// Whether the source is one for which the rule holds. `None` if the bundle does not say.
fn applies(bundle: &Bundle<'_>, rule: &StringRule) -> Option<bool> {
    let Some(condition) = &rule.when else { return Some(true) };
    let searches = &bundle.contents.record.as_ref()?.source_texts;
    searches.iter().find(|search| search.wanted == *condition).map(|search| search.found)
}

/// The files that break the rule, or the reason that it cannot be checked.
fn breaches<'a>(bundle: &Bundle<'a>, rule: &StringRule) -> Result<Vec<&'a str>, &'static str> {
    let has_text =
        |path: &str| bundle.contents.file(path, bundle.binaries[path]).contains(&rule.text);
    let mut paths: Vec<&str> = match rule.scope {
        Scope::Programs => {
            let files = bundle.products.iter().map(|program| match library_of(bundle, program) {
                Some(library) if !has_text(program) => library,
                _ => program,
            });
            files.collect()
        }
        Scope::Backend => bundle.backend_files().iter().map(|file| file.path).collect(),
        Scope::Symbols => bundle.own_files().map(|file| file.path).collect(),
    };
    if paths.is_empty() {
        return Err("there is no file to search");
    }
    let searched = paths.len();
    paths.retain(|path| has_text(path) != rule.present);
    match rule.scope {
        Scope::Symbols if !rule.present => Ok(paths),
        // One file with the function is enough.
        Scope::Symbols if paths.len() < searched => Ok(Vec::new()),
        Scope::Symbols if bundle.promise.os == Os::Windows && !bundle.has_shared_ggml() => {
            Err("a Windows file keeps no names of the functions that are linked into it")
        }
        Scope::Symbols => Ok(bundle.products.clone()),
        Scope::Programs | Scope::Backend => Ok(paths),
    }
}

/// The project's shared library, if this program keeps its code there.
fn library_of<'a>(bundle: &Bundle<'a>, program: &str) -> Option<&'a str> {
    let library = bundle.project_library()?;
    let loads = bundle.loads.iter().filter(|load| load.program() == program);
    loads.flat_map(Load::images).map(|image| image.path).find(|path| *path == library)
}

fn describe_feature(bundle: &Bundle<'_>, rule: &StringRule) -> Vec<Remark> {
    let Some(feature) = rule.feature_on(&bundle.promise.gfx) else { return Vec::new() };
    let mut remarks = Vec::new();
    if rule.cpu_fallback && !feature.not_on.is_empty() {
        let targets = Gfx::join(&feature.not_on, ", ");
        remarks.push(Remark::CpuFallback(format!("on {targets}, {}", rule.reason)));
    }
    remarks.push(Remark::Feature(feature));
    remarks
}
