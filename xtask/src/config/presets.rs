//! Resolves CMake preset files as CMake does, so that a plan needs no CMake.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::host::files;
use crate::host::usage::suggest;
use crate::model::Cache;

pub const FOLDER: &str = "cmake-presets";
const ENTRY_FILE: &str = "CMakePresets.json";

/// `None` unsets what an earlier layer set.
type Variables = BTreeMap<String, Option<String>>;

#[derive(Debug)]
pub struct Presets(BTreeMap<String, Variables>);

impl Presets {
    pub fn load(folder: &Path) -> Result<Self> {
        let mut written = BTreeMap::new();
        read(&folder.join(ENTRY_FILE), &mut BTreeSet::new(), &mut written)?;
        let resolved = (written.keys())
            .map(|name| Ok((name.clone(), inherit(&written, name, &mut Vec::new())?)));
        Ok(Self(resolved.collect::<Result<_>>()?))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn lay_over(&self, cache: &mut Cache, name: &str) -> Result<()> {
        let variables = self.0.get(name).with_context(|| {
            format!("{FOLDER} has no preset `{name}`; {}", suggest(name, self.0.keys()))
        })?;
        for (variable, value) in variables {
            match value {
                Some(value) => cache.insert(variable.clone(), value.clone()),
                None => cache.remove(variable),
            };
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PresetFile {
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    configure_presets: Vec<Preset>,
}

/// Keys such as `environment` are refused, since CMake would obey them and this tool would not.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Preset {
    name: String,
    inherits: Option<Parents>,
    #[serde(default)]
    cache_variables: BTreeMap<String, Option<Value>>,
    generator: Option<String>,
    #[serde(default, rename = "hidden")]
    _hidden: IgnoredAny,
    #[serde(default, rename = "description")]
    _description: IgnoredAny,
    #[serde(default, rename = "displayName")]
    _display_name: IgnoredAny,
    #[serde(default, rename = "binaryDir")]
    _binary_dir: IgnoredAny,
    #[serde(default, rename = "vendor")]
    _vendor: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a preset's name, or a list of names")]
enum Parents {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, true, false or null; put numbers in quotes")]
enum Value {
    Switch(bool),
    Text(String),
    Typed { value: Box<Value> },
}

impl Value {
    fn to_cmake(&self) -> Result<String> {
        match self {
            Self::Switch(on) => Ok(if *on { "TRUE" } else { "FALSE" }.to_owned()),
            Self::Typed { value } => value.to_cmake(),
            Self::Text(text) => {
                let literal = text.replace("${dollar}", "");
                let has_macro =
                    ["${", "env{", "$vendor{"].iter().any(|start| literal.contains(start));
                ensure!(!has_macro, "`{text}` uses a macro, but a preset holds only static flags");
                Ok(text.replace("${dollar}", "$"))
            }
        }
    }
}

fn read(
    path: &Path,
    seen: &mut BTreeSet<PathBuf>,
    all: &mut BTreeMap<String, Preset>,
) -> Result<()> {
    let file: PresetFile = files::read_json(path)?;
    if !seen.insert(dunce::canonicalize(path)?) {
        return Ok(());
    }
    for included in &file.include {
        read(&path.with_file_name(included), seen, all)?;
    }
    for preset in file.configure_presets {
        let name = preset.name.clone();
        let place = path.display();
        if let Some(other) = preset.generator.as_deref().filter(|&generator| generator != "Ninja") {
            bail!("{place}: `{name}` asks for the generator {other}, but builds use Ninja");
        }
        ensure!(all.insert(name.clone(), preset).is_none(), "{place}: `{name}` is defined twice");
    }
    Ok(())
}

fn inherit(
    all: &BTreeMap<String, Preset>,
    name: &str,
    heirs: &mut Vec<String>,
) -> Result<Variables> {
    ensure!(!heirs.iter().any(|heir| heir == name), "the preset `{name}` inherits from itself");
    let preset = all.get(name).with_context(|| {
        let heir = heirs.last().map_or("", String::as_str);
        format!("the preset `{heir}` inherits the unknown `{name}`; {}", suggest(name, all.keys()))
    })?;
    let parents = match &preset.inherits {
        None => &[],
        Some(Parents::One(parent)) => std::slice::from_ref(parent),
        Some(Parents::Many(parents)) => parents.as_slice(),
    };
    let mut variables = Variables::new();
    heirs.push(name.to_owned());
    // The earlier parent wins, so it is applied last.
    for parent in parents.iter().rev() {
        variables.extend(inherit(all, parent, heirs)?);
    }
    heirs.pop();
    for (variable, value) in &preset.cache_variables {
        let value = value.as_ref().map(Value::to_cmake).transpose();
        variables
            .insert(variable.clone(), value.with_context(|| format!("in the preset `{name}`"))?);
    }
    Ok(variables)
}
