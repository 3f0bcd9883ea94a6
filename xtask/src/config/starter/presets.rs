//! Adapts the presets to another project than stable-diffusion.cpp.

use anyhow::Result;
use serde_json::Value;
use toml_edit::DocumentMut;

/// Replaces stable-diffusion.cpp's options by those under `[presets]` in the project's file.
pub fn adapt(text: &str, project: &DocumentMut) -> Result<String> {
    let mut file: Value = serde_json::from_str(text)?;
    for preset in file["configurePresets"].as_array_mut().into_iter().flatten() {
        let own = preset["name"].as_str().and_then(|name| project["presets"].get(name)?.as_table());
        let Some(Value::Object(variables)) = preset.get_mut("cacheVariables") else { continue };
        variables.retain(|name, _| !name.starts_with("SD_"));
        variables.extend(
            own.into_iter().flatten().map(|(name, value)| (name.into(), value.as_str().into())),
        );
    }
    Ok(serde_json::to_string_pretty(&file)? + "\n")
}
