//! One file with the shipped presets that the chosen legs use.

use anyhow::Result;
use serde_json::Value;
use toml_edit::DocumentMut;

use crate::config::defaults;
use crate::model::{Arch, Leg, Os};

/// `other_project` replaces stable-diffusion.cpp's options by those under `[presets]` in its file.
pub fn derive(legs: &[&Leg], other_project: Option<&DocumentMut>) -> Result<String> {
    let mut all = Vec::new();
    for (_, text) in defaults::PRESETS {
        let mut file: Value = serde_json::from_str(text)?;
        all.extend(serde_json::from_value::<Vec<Value>>(file["configurePresets"].take())?);
    }
    let mut wanted = Vec::from_iter(legs.iter().flat_map(|leg| names_for(leg)).map(Value::from));
    let mut kept = Vec::new();
    while let Some(name) = wanted.pop() {
        for mut preset in all.extract_if(.., |preset| preset["name"] == name) {
            match &preset["inherits"] {
                Value::Array(parents) => wanted.extend(parents.clone()),
                parent => wanted.push(parent.clone()),
            }
            other_project.into_iter().for_each(|project| adapt(&mut preset, project));
            // A preset that only combines others fits on one line.
            kept.push(match preset.get("cacheVariables") {
                Some(_) => format!("{preset:#}").replace('\n', "\n    "),
                None => preset.to_string(),
            });
        }
    }
    kept.reverse();
    let presets = kept.join(",\n    ");
    Ok(format!("{{\n  \"version\": 4,\n  \"configurePresets\": [\n    {presets}\n  ]\n}}\n"))
}

/// The leg's own preset, and those that a build may lay over it.
fn names_for(leg: &Leg) -> Vec<&str> {
    let mut names = vec![leg.preset.as_str(), "linked", "library"];
    match (leg.promise.os, leg.promise.arch) {
        (Os::Windows, Arch::X64) => names.extend(["x86-64-v3", "mingw"]),
        (Os::Windows, Arch::Arm64) => names.push("armv8.2"),
        (_, Arch::X64) => names.push("x86-64-v3"),
        (_, Arch::Arm64) => {}
    }
    names
}

fn adapt(preset: &mut Value, project: &DocumentMut) {
    let name = preset["name"].as_str().unwrap_or_default().to_owned();
    let own = project.get("presets").and_then(|presets| presets.get(&name)?.as_table());
    let Some(Value::Object(variables)) = preset.get_mut("cacheVariables") else { return };
    variables.retain(|name, _| !name.starts_with("SD_"));
    variables.extend(
        own.into_iter().flatten().map(|(name, value)| (name.into(), value.as_str().into())),
    );
}
