//! Patch files, for the tree or for a folder of it such as the ggml submodule.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Result, bail};

use super::git::Git;
use super::naming::Change;
use crate::config::{Config, Patch};
use crate::host::{console, digest, files};
use crate::mistake;

/// Read once, so that the cache key, the tag and the tree all come from the same bytes.
pub struct Patches(Vec<PatchFile>);

struct PatchFile {
    name: String,
    /// Empty for the top of the tree.
    folder: String,
    content: Vec<u8>,
}

impl Patches {
    pub fn read(config: &Config, patches: &[Patch]) -> Result<Self> {
        patches.iter().map(|patch| PatchFile::read(config, patch)).collect::<Result<_>>().map(Self)
    }

    pub fn cache_key(&self) -> String {
        self.0.iter().map(|patch| format!("{} {}\n", patch.name, patch.identity())).collect()
    }

    /// Returns what was applied, and a warning for each patch that the tree had already.
    pub fn apply(&self, root: &Path) -> Result<(Vec<Change>, Vec<String>)> {
        let (mut changes, mut warnings) = (Vec::new(), Vec::new());
        for patch in &self.0 {
            let name = &patch.name;
            match patch.apply(root)? {
                Effect::Applied => {
                    console::note(format!("applied {name}"));
                    changes.push(Change { name: name.clone(), identity: patch.identity() });
                }
                Effect::AlreadyThere => warnings.push(format!(
                    "the patch {name} is already upstream; remove it from `patches`"
                )),
            }
        }
        Ok((changes, warnings))
    }
}

enum Effect {
    Applied,
    AlreadyThere,
}

impl PatchFile {
    fn read(config: &Config, patch: &Patch) -> Result<Self> {
        let path = config.root.join(&patch.file);
        let content = fs::read(&path)
            .map_err(|error| mistake!("cannot read the patch {}: {error}", path.display()))?;
        let folder = patch.folder.clone().unwrap_or_default();
        let name = files::name(&path);
        if !folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(mistake!("`in` of the patch {name} must be a folder inside the source"));
        }
        Ok(Self { name, folder: files::slashed(&folder), content: as_written(content) })
    }

    fn identity(&self) -> String {
        format!("patch {} {}", self.folder, digest::sha256(&self.content))
    }

    fn apply(&self, root: &Path) -> Result<Effect> {
        let Self { name, folder, content } = self;
        if !root.join(folder).is_dir() {
            return Err(mistake!("the source has no folder `{folder}`; correct `in` of {name}"));
        }
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join(name);
        files::write(&path, content)?;
        let (git, path) = (Git::without_repository(&root.join(folder)), path.to_string_lossy());
        let forward = git.attempt(&["apply", "--check", &path])?;
        let backward = git.attempt(&["apply", "--check", "--reverse", &path])?;
        match (forward.succeeded(), backward.succeeded()) {
            (true, false) => git.read(&["apply", &path]).map(|_| Effect::Applied),
            (false, true) => Ok(Effect::AlreadyThere),
            (true, true) => bail!(
                "the patch {name} fits both forwards and backwards, so it may be upstream \
                 already; remake it with more context, as by `git diff -U10`"
            ),
            (false, false) => bail!(
                "the patch {name} conflicts with the source; update or remove it, and set `in` \
                 if its paths start inside a folder such as ggml:\n{}",
                forward.stderr.trim()
            ),
        }
    }
}

/// Undoes a Windows checkout's conversion. Git never ends a header line with CRLF, so one that
/// does tells a converted patch from a patch to a CRLF file.
fn as_written(content: Vec<u8>) -> Vec<u8> {
    let lines = || content.split_inclusive(|&byte| byte == b'\n');
    if !lines().any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r\n")) {
        return content;
    }
    let restore = |line: &[u8]| {
        line.strip_suffix(b"\r\n").map_or(line.to_vec(), |text| [text, b"\n"].concat())
    };
    lines().flat_map(restore).collect()
}
