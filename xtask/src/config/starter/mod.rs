//! What `init` writes.
//!
//! A packaged crate cannot reach outside its folder, so the legs and presets here are copies of
//! the repository's. A test keeps them equal.

use anyhow::Result;

use crate::config;
use crate::model::{Repository, Tag};
use crate::release::workflow::UNSET_TOOL_REPOSITORY;

/// Each file's text, by its path.
pub fn files(
    fork: Option<&Repository>,
    tool: Option<(Repository, Tag)>,
) -> Result<Vec<(&'static str, String)>> {
    let head = match fork {
        None => "[release]\nsource = \"upstream\"\n".to_owned(),
        Some(fork) => format!(
            "[release]\nsource = \"fork\"\nrepo = \"{fork}\"\n\n\
             [sources.fork]\ngit = \"{fork}\"\nupstream = \"leejet/stable-diffusion.cpp\"\n"
        ),
    };
    let (repository, reference) = match tool {
        Some((repository, reference)) => (repository.to_string(), reference.to_string()),
        None => (UNSET_TOOL_REPOSITORY.to_owned(), "COMMIT".to_owned()),
    };
    let workflow = include_str!("prebuilts.yml")
        .replace("@REPOSITORY@", &repository)
        .replace("@REF@", &reference);
    // Only Studio lends the CUDA runtime, and a fork's users may not come through Studio.
    let legs = include_str!("legs.toml").replace("runtime = \"host\"\n", "");
    Ok(vec![
        (config::FILE_NAME, format!("#:schema targets.schema.json\n\n{head}\n{legs}")),
        ("targets.schema.json", serde_json::to_string_pretty(&config::json_schema())? + "\n"),
        ("cmake-presets/CMakePresets.json", include_str!("CMakePresets.json").to_owned()),
        ("cmake-presets/backends.json", include_str!("backends.json").to_owned()),
        ("cmake-presets/layouts.json", include_str!("layouts.json").to_owned()),
        ("cmake-presets/platforms.json", include_str!("platforms.json").to_owned()),
        (".github/workflows/prebuilts.yml", workflow),
    ])
}
