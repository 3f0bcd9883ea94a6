//! One patch, for the tree or for a folder of it such as the ggml submodule.

use std::fs;
use std::path::{Component, Path};

use anyhow::Result;

use super::git::Git;
use crate::host::partial::Scratch;
use crate::host::process::Outcome;
use crate::host::{digest, files};
use crate::usage_error;

/// Read once, so that the cache key, the tag and the tree all come from the same bytes.
pub struct PatchFile {
    pub name: String,
    /// Empty for the top of the tree.
    folder: String,
    pub content: Vec<u8>,
}

impl PatchFile {
    /// `folder` is the one in the source that the patch's paths start from.
    pub fn read(path: &Path, folder: &Path) -> Result<Self> {
        let content = fs::read(path)
            .map_err(|error| usage_error!("cannot read the patch {}: {error}", path.display()))?;
        let name = files::name(path);
        if !folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(usage_error!(
                "`in` of the patch {name} must be a folder inside the source"
            ));
        }
        Ok(Self { name, folder: files::slashed(folder), content: as_written(content) })
    }

    pub fn identity(&self) -> String {
        format!("patch {} {}", self.folder, digest::sha256(&self.content))
    }

    /// Runs `git apply` with these options. It changes all of the patch's files or none.
    pub fn apply(&self, root: &Path, options: &[&str]) -> Result<Outcome> {
        let Self { name, folder, content } = self;
        if !root.join(folder).is_dir() {
            return Err(usage_error!(
                "the source has no folder `{folder}`; correct `in` of {name}"
            ));
        }
        let scratch = Scratch::new()?;
        let path = scratch.path().join(name);
        files::write(&path, content)?;
        let git = Git::without_repository(&root.join(folder));
        git.attempt(&[&["apply"], options, &[&path.to_string_lossy()]].concat())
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
