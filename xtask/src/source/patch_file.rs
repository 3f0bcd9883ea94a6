//! One patch, for the tree or for a folder of it such as the ggml submodule. A patch is bytes.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use memchr::memmem;

use super::git::Git;
use super::tree;
use crate::host::partial::Scratch;
use crate::host::process::Outcome;
use crate::host::{digest, files};
use crate::usage_error;

pub struct PatchFile {
    pub name: String,
    /// The folder of the source that the patch's paths start from. Empty for the top.
    pub folder: String,
    pub content: Vec<u8>,
}

/// How well a patch's lines match a tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    None,
    /// At other line numbers than the patch states, and so perhaps in code that only looks alike.
    Shifted,
    Exact,
}

impl PatchFile {
    pub fn read(path: &Path, folder: &Path) -> Result<Self> {
        let content = fs::read(path)
            .map_err(|error| usage_error!("cannot read the patch {}: {error}", path.display()))?;
        let content = as_written(&content);
        let name = files::name(path);
        match defect(&content) {
            Some(defect) => Err(usage_error!("the patch {name} {defect}")),
            None => Ok(Self { name, folder: files::slashed(folder), content }),
        }
    }

    /// The patches of a series as one, in which later patches change what earlier ones added.
    pub fn joined(series: &[Self]) -> Option<Self> {
        let Self { name, folder, .. } = series.first()?;
        let contents: Vec<&[u8]> = series.iter().map(|patch| &patch.content[..]).collect();
        Some(Self { name: name.clone(), folder: folder.clone(), content: contents.join(&b'\n') })
    }

    pub fn identity(&self) -> String {
        format!("patch {} {}", self.folder, digest::sha256(&self.content))
    }

    pub fn sha256_with_lf(&self) -> String {
        digest::sha256(&with_lf(&self.content))
    }

    /// How well the tree matches the lines as they are before the patch, and as they are after it.
    pub fn fits(&self, root: &Path) -> Result<(Fit, Fit)> {
        let before = self.fit(root, &["--check", "--verbose"])?;
        Ok((before, self.fit(root, &["--check", "--verbose", "--reverse"])?))
    }

    fn fit(&self, root: &Path, options: &[&str]) -> Result<Fit> {
        let outcome = self.run(root, options)?;
        Ok(match outcome.succeeded() {
            false => Fit::None,
            true if outcome.stderr.contains("(offset ") => Fit::Shifted,
            true => Fit::Exact,
        })
    }

    /// Changes all of the patch's files, or changes none and returns git's complaint.
    pub fn apply(&self, root: &Path) -> Result<Option<String>> {
        let outcome = self.run(root, &[])?;
        Ok((!outcome.succeeded()).then(|| outcome.stderr.trim().to_owned()))
    }

    fn run(&self, root: &Path, options: &[&str]) -> Result<Outcome> {
        let Self { name, folder, content } = self;
        if !root.join(folder).is_dir() {
            return Err(usage_error!(
                "the source has no folder `{folder}`; correct `in` of {name}"
            ));
        }
        tree::resolve(root, Path::new(folder))?;
        let scratch = Scratch::new()?;
        let path = scratch.path().join(name);
        files::write(&path, content)?;
        let path = path.to_string_lossy();
        let mut arguments = [&["apply", &path], options].concat();
        // Git on Windows converts the line endings of a checkout.
        let top_file = fs::read(root.join("CMakeLists.txt")).unwrap_or_default();
        if memmem::find(&top_file, b"\r\n").is_some() {
            arguments.push("--ignore-whitespace");
        }
        let outcome = Git::without_repository(&root.join(folder)).attempt(&arguments)?;
        let has_ended = outcome.status.and_then(|status| status.code()).is_some();
        ensure!(has_ended, "`git apply` was killed while it read {name}");
        Ok(outcome)
    }
}

/// Whether a file of any name holds a change that `git apply` would understand.
pub fn is_patch(content: &[u8]) -> bool {
    lines(content).any(|line| line.starts_with(b"diff --git ") || line.starts_with(b"@@ -"))
}

/// Undoes what Windows did: an editor's byte-order mark, and a checkout's line endings. Git never
/// ends a header line with CRLF, so one that does tells a converted patch from a patch to a CRLF file.
pub fn as_written(content: &[u8]) -> Vec<u8> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    if lines(content).any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r\n")) {
        with_lf(content)
    } else {
        content.to_vec()
    }
}

fn with_lf(content: &[u8]) -> Vec<u8> {
    let convert = |line: &[u8]| {
        line.strip_suffix(b"\r\n").map_or(line.to_vec(), |text| [text, b"\n"].concat())
    };
    lines(content).flat_map(convert).collect()
}

fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|&byte| byte == b'\n')
}

fn defect(content: &[u8]) -> Option<String> {
    if memmem::find(content, b"@\0@\0 \0").is_some() {
        return Some(
            "is in UTF-16, which git cannot read and PowerShell's `>` writes; make it again with \
             `git diff --output=FILE`"
                .to_owned(),
        );
    }
    if !is_patch(content) {
        return Some("holds no change; make it again with `git diff`, or remove it".to_owned());
    }
    let number = skipped_line(&String::from_utf8_lossy(content))?;
    Some(format!(
        "has a change on line {number} that git would skip in silence; make the patch again with \
         `git diff --binary`, and move a submodule by a commit"
    ))
}

/// `git apply` takes whatever it does not understand for a comment, and passes over submodules.
fn skipped_line(text: &str) -> Option<usize> {
    // The lines that the current hunk still has to give, of the old file and of the new.
    let mut expected = [0_usize; 2];
    let mut follows_hunk = false;
    for (number, line) in (1..).zip(text.lines()) {
        let is_skipped = if expected != [0, 0] {
            let [old, new] = &mut expected;
            *old = old.saturating_sub(usize::from(!line.starts_with(['+', '\\'])));
            *new = new.saturating_sub(usize::from(!line.starts_with(['-', '\\'])));
            line.starts_with("+Subproject commit ")
        } else if let Some(lengths) = hunk_lengths(line) {
            expected = lengths;
            follows_hunk = true;
            false
        } else {
            // The next file's header, the signature of a mail and any prose all end a hunk.
            let is_separator = line.starts_with("--- ") || line.trim_end() == "--";
            follows_hunk &=
                !is_separator && (line.is_empty() || line.starts_with([' ', '\t', '+', '-', '\\']));
            let is_stray = line.starts_with(['+', '-']) || line.trim_start().starts_with("@@");
            (follows_hunk && is_stray) || is_foreign_change(line)
        };
        if is_skipped {
            return Some(number);
        }
    }
    None
}

/// The two lengths in `@@ -1,5 +1,6 @@`.
fn hunk_lengths(line: &str) -> Option<[usize; 2]> {
    let (ranges, _) = line.strip_prefix("@@ -")?.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    let length = |range: &str| range.split_once(',').map_or("1", |(_, length)| length).parse().ok();
    Some([length(old)?, length(new)?])
}

/// A damaged hunk header, a merge's or a context diff's hunk, or a file that `diff` only mentions.
fn is_foreign_change(line: &str) -> bool {
    let words: Vec<&str> = line.split(' ').collect();
    line.starts_with("@@")
        || line == "***************"
        || matches!(words[..], ["Binary", "files", .., "differ"])
        || matches!(words[..], ["Only", "in", folder, _] if folder.ends_with(':'))
}
