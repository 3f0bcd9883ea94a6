//! CMake and Ninja: the machine's if they are new enough, or else pinned copies in the cache.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::config::{Config, FILE_NAME};
use crate::host::Workspace;
use crate::host::{console, files, pip, process, unpack};
use crate::model::{Os, Version};

pub struct BuildTools {
    pub cmake: PathBuf,
    pub ninja: PathBuf,
}

pub(super) struct Tool {
    pub name: &'static str,
    oldest: [u32; 2],
}

/// The oldest line that these builds have been run with.
const CMAKE: Tool = Tool { name: "cmake", oldest: [3, 31] };
/// 1.11 added `-t inputs`, which sharding uses.
const NINJA: Tool = Tool { name: "ninja", oldest: [1, 11] };
pub(super) const TOOLS: [Tool; 2] = [CMAKE, NINJA];

impl BuildTools {
    pub fn provide(config: &Config, workspace: &Workspace) -> Result<Self> {
        let provide =
            |tool: Tool| tool.on_path().map_or_else(|| tool.install(config, workspace), Ok);
        Ok(Self { cmake: provide(CMAKE)?, ninja: provide(NINJA)? })
    }

    pub(super) fn downloads(config: &Config, workspace: &Workspace) -> Vec<String> {
        let missing = TOOLS.iter().filter(|tool| tool.on_path().is_none());
        let downloads = missing.filter_map(|tool| {
            let version = &config.tools.get(tool.name)?.version;
            let is_cached = files::is_filled(&tool.folder(workspace, version));
            (!is_cached).then(|| format!("{}=={version} with pip", tool.name))
        });
        downloads.collect()
    }
}

impl Tool {
    pub fn on_path(&self) -> Option<PathBuf> {
        let path = which::which(self.name).ok()?;
        let mut command = Command::new(&path);
        command.arg("--version");
        let banner = process::read(command).ok()?;
        let number = banner.split_whitespace().find(|word| word.contains('.'))?;
        (Version::release_of(number)? >= Version::new(&self.oldest)).then_some(path)
    }

    fn folder(&self, workspace: &Workspace, version: &str) -> PathBuf {
        workspace.cache.join("tools").join(format!("{}-{version}", self.name))
    }

    fn install(&self, config: &Config, workspace: &Workspace) -> Result<PathBuf> {
        let name = self.name;
        let pin = config.tools.get(name).with_context(|| {
            let oldest = Version::new(&self.oldest);
            format!(
                "{name} {oldest} or later is not on PATH, and {FILE_NAME} has no [tools.{name}]"
            )
        })?;
        let (folder, requirement) =
            (self.folder(workspace, &pin.version), format!("{name}=={}", pin.version));
        files::fill_once(&folder, || {
            console::note(format!("installing {requirement}"));
            let wheel =
                pip::download(&requirement, &pin.sha256, &["--only-binary=:all:"], &folder)?;
            unpack::archive(&wheel, &folder)?;
            files::remove(&wheel)
        })?;
        program_in_wheel(&folder, name)
    }
}

fn program_in_wheel(folder: &Path, name: &str) -> Result<PathBuf> {
    let file_name = Os::HOST.executable(name);
    let is_program = |file: &PathBuf| {
        ["bin", "scripts"].iter().any(|place| file.ends_with(Path::new(place).join(&file_name)))
    };
    let program = files::files_below(folder)?.into_iter().find(is_program);
    Ok(folder.join(program.with_context(|| format!("the {name} wheel holds no {file_name}"))?))
}
