//! Keeps every line of a build on disk, and picks out the one that matters when it fails.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::host::{console, process};

const EXCERPT_LINES: usize = 8;

/// How GCC, clang, nvcc, MSVC, the linkers and CMake announce a cause. Ninja's `FAILED:` and
/// "ld returned 1" only follow one.
const CAUSES: &[&str] = &[
    "error:",
    ": error ",
    "fatal error",
    "CMake Error",
    "undefined reference",
    "multiple definition",
    "Undefined symbols",
    "cannot find -l",
    "nvcc fatal",
    "No space left on device",
];

pub struct Log {
    pub path: PathBuf,
    file: File,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, file })
    }

    pub fn run(
        &mut self,
        activity: &str,
        command: Command,
        mut watch: impl FnMut(&str),
    ) -> Result<()> {
        writeln!(self.file, "$ {}", process::show(&command))?;
        let mut lines = Vec::new();
        let status = process::stream(command, |line| {
            writeln!(self.file, "{line}")?;
            console::detail(line);
            watch(line);
            lines.push(line.to_owned());
            Ok(())
        })?;
        if !status.success() {
            bail!("{activity} failed:\n{}\nfull log: {}", first_error(&lines), self.path.display());
        }
        Ok(())
    }
}

/// The first cause and what follows it, or the last lines where none is recognised.
fn first_error(lines: &[String]) -> String {
    // Before Ninja's first FAILED, anything that looks like an error was only part of a warning.
    let failed = lines.iter().position(|line| line.starts_with("FAILED:")).unwrap_or(0);
    let cause = (failed..lines.len())
        .find(|&index| CAUSES.iter().any(|cause| lines[index].contains(cause)));
    let start = cause.unwrap_or(lines.len().saturating_sub(EXCERPT_LINES));
    let excerpt = lines[start..].iter().take(EXCERPT_LINES);
    let excerpt = excerpt.take_while(|line| cause.is_none() || super::ninja_status(line).is_none());
    excerpt.map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}
