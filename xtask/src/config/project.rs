//! Resolves `[project]` against the built-in projects, and validates the result.

use super::diagnostic::Diagnostic;
use super::schema::{LegEntry, TargetsFile};
use crate::host::usage::suggest;
use crate::model::project::{BUILT_IN, PLACEHOLDERS, placeholders_in};
use crate::model::{Product, Project, is_plain};

/// `file` was parsed from `text`. Only the text still tells which keys were left out.
pub fn resolve(file: &TargetsFile, text: &str) -> Result<Project, Diagnostic> {
    let Some(written) = &file.project else { return Ok(Project::stable_diffusion().clone()) };
    let keys = text.parse::<toml::Table>()?.remove("project").map(toml::Value::try_into);
    let project = Project::configured(keys.transpose()?.unwrap_or_default())?;
    match fault(&project) {
        Some(remedy) => Err(Diagnostic::at(written, "[project] cannot be used", remedy)),
        None => Ok(project),
    }
}

/// The project with a leg's own asset name and archive format.
pub fn for_leg(project: &Project, entry: &LegEntry) -> Result<Project, Diagnostic> {
    let mut project = project.clone();
    if let Some(template) = &entry.asset {
        project.asset.clone_from(template);
        project.library_asset.clone_from(template);
    }
    project.archive.extend(entry.archive.map(|format| (entry.os, format)));
    let lacks_library = project.library.is_empty() || project.library_asset.is_empty();
    let remedy = match entry.product {
        Product::Library if lacks_library => {
            Some("give [project] a `library` and a `library_asset`".to_owned())
        }
        _ => fault(&project),
    };
    match remedy {
        Some(remedy) => Err(Diagnostic::at(&entry.id, "this leg's asset cannot be named", remedy)),
        None => Ok(project),
    }
}

fn fault(project: &Project) -> Option<String> {
    let Project { name, programs, release_tag, asset, library_asset, .. } = project;
    if programs.is_empty() || release_tag.is_empty() || asset.is_empty() {
        return Some(format!(
            "`{name}` needs `programs`, `release_tag` and `asset`, unless it is built in; {}",
            suggest(name, BUILT_IN.map(|(name, _)| name))
        ));
    }
    if !placeholders_in(release_tag).any(|part| part == "number" || part == "version") {
        return Some(
            "`release_tag` needs {number} or {version}, by which releases are ordered".into(),
        );
    }
    let mut tested = project.smoke_tests.iter().filter_map(|test| test.program.as_ref());
    if let Some(unknown) = tested.find(|program| !programs.contains(program)) {
        return Some(format!(
            "a smoke test names the program `{unknown}`; {}",
            suggest(unknown, programs)
        ));
    }
    let outputs = project.smoke_tests.iter().map(|test| &test.prints);
    let templates = [release_tag, asset, library_asset].into_iter().chain(project.defines.values());
    let mut used = templates.chain(outputs).flat_map(|template| placeholders_in(template));
    if let Some(unknown) = used.find(|part| !PLACEHOLDERS.contains(part)) {
        return Some(format!(
            "there is no placeholder {{{unknown}}}; {}",
            suggest(unknown, PLACEHOLDERS)
        ));
    }
    let example = |template: &str| {
        project.fill(&template.replace("{label}", "x"), &project.placeholder_tag())
    };
    let unusable = [asset, library_asset]
        .into_iter()
        .chain(&project.file_prefix)
        .find(|template| !template.is_empty() && !is_plain(&example(template)))?;
    Some(format!("`{unusable}` must give a file name of letters, digits, `.`, `-` and `_`"))
}
