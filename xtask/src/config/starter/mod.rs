//! What `init` writes: this repository's own set-up, less what is particular to the mirror, and
//! adapted to the chosen project.

mod presets;
mod targets;

use anyhow::Result;
use toml_edit::DocumentMut;

use super::defaults;
use crate::host::usage::suggest;
use crate::model::project::BUILT_IN;
use crate::model::{Project, Repository, Tag};
use crate::usage_error;

/// What `init` writes when it is not told where this tool lives.
pub const UNSET_TOOL_REPOSITORY: &str = "OWNER/sd-xtask";

/// Each file's text, by its path.
pub fn files(
    project: &str,
    fork: Option<&Repository>,
    tool: Option<(Repository, Tag)>,
) -> Result<Vec<(&'static str, String)>> {
    let Some((_, description)) = BUILT_IN.iter().find(|(name, _)| *name == project) else {
        let remedy = suggest(project, BUILT_IN.map(|(name, _)| name));
        return Err(usage_error!("there is no built-in project `{project}`; {remedy}"));
    };
    let description: DocumentMut = description.parse()?;
    let other_project = (project != Project::stable_diffusion().name).then_some(&description);
    let (repository, reference) = match tool {
        Some((repository, reference)) => (repository.to_string(), reference.to_string()),
        None => (UNSET_TOOL_REPOSITORY.to_owned(), "COMMIT".to_owned()),
    };
    let workflow = include_str!("prebuilts.yml")
        .replace("@REPOSITORY@", &repository)
        .replace("@REF@", &reference);

    let mut files = vec![
        (super::FILE_NAME, targets::derive(other_project, fork)?),
        ("targets.schema.json", serde_json::to_string_pretty(&super::json_schema())? + "\n"),
        (".github/workflows/prebuilts.yml", workflow),
    ];
    for (path, text) in defaults::PRESETS {
        files.push((
            path,
            other_project.map_or(Ok(text.to_owned()), |project| presets::adapt(text, project))?,
        ));
    }
    Ok(files)
}
