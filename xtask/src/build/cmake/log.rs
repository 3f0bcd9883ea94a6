//! Keeps every line of a build on disk.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::excerpt;
use crate::host::{console, process};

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
        self.write(&format!("$ {}", process::show(&command)))?;
        let mut lines = Vec::new();
        let status = process::stream(command, |line| {
            self.write(line)?;
            console::detail(line);
            watch(line);
            lines.push(line.to_owned());
            Ok(())
        })?;
        if !status.success() {
            // A program that was killed has had no time to say so.
            let how = if status.code().is_none() { format!(" ({status})") } else { String::new() };
            let excerpt = excerpt::of(&lines);
            bail!("{activity} failed{how}:\n{excerpt}\nfull log: {}", self.path.display());
        }
        Ok(())
    }

    fn write(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{}", console::hide_logins(line))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_log_that_cannot_be_written_is_reported_as_a_full_disk() {
    let error = Log::create("/dev/full".into()).unwrap().write("a line").unwrap_err();
    let explained = crate::host::disk::explain(error, &[]).to_string();
    assert!(explained.starts_with("a disk is full: ") && explained.contains("/dev/full"));
}
