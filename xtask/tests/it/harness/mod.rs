//! A scratch project in which tests run the real program.

pub mod cuda_site;
pub mod fixture;
pub mod mirror;
pub mod repository;
pub mod today;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use xtask::host::files;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A scratch folder with a space in its path.
pub struct Project {
    folder: TempDir,
}

impl Project {
    pub fn empty() -> Self {
        Self::with_prefix("sd xtask ")
    }

    pub fn with_prefix(prefix: &str) -> Self {
        Self { folder: tempfile::Builder::new().prefix(prefix).tempdir().unwrap() }
    }

    /// Starts from the tests' own small configuration.
    pub fn new() -> Self {
        let project = Self::configured_by("xtask/tests/targets.toml");
        // The pins of CMake and Ninja exist once, in the shipped file.
        let mut shipped: toml::Table =
            files::read_text(&repository().join("targets.toml")).unwrap().parse().unwrap();
        shipped.retain(|table, _| table == "tools");
        // No package index has ccache, so the tests that install it serve and pin their own.
        shipped["tools"].as_table_mut().unwrap().remove("ccache");
        project.edit("targets.toml", "[gfx]", &format!("{shipped}\n[gfx]"));
        project
    }

    /// For tests of what the shipped configuration itself says.
    pub fn shipped() -> Self {
        Self::configured_by("targets.toml")
    }

    fn configured_by(file: &str) -> Self {
        let project = Self::empty();
        files::copy(&repository().join(file), &project.path("targets.toml")).unwrap();
        copy_folder(&repository().join("cmake-presets"), &project.path("cmake-presets"));
        project
    }

    /// Replaces the configuration by that of the first release.
    pub fn use_first_release(&self) {
        copy_folder(&repository().join("xtask/tests/released/626fb3e"), &self.path(""));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        files::write(&self.path(relative), contents).unwrap();
    }

    #[cfg(unix)]
    pub fn write_script(&self, relative: &str, body: &str) {
        self.write(relative, format!("#!/bin/sh\n{body}\n"));
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(self.path(relative), mode).unwrap();
    }

    /// Replaces the first `old`, which must be there.
    #[track_caller]
    pub fn edit(&self, relative: &str, old: &str, new: &str) {
        let text = self.read(relative);
        assert!(text.contains(old), "{relative} lacks {old:?}");
        self.write(relative, text.replacen(old, new, 1));
    }

    pub fn append(&self, relative: &str, text: &str) {
        self.write(relative, self.read(relative) + text);
    }

    /// The program, cut off from the caller's settings and from the real GitHub.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sd-xtask"));
        for (name, _) in std::env::vars() {
            if ["GITHUB_", "GH_", "SD_XTASK_", "CCACHE_"]
                .iter()
                .any(|start| name.starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command.env("GITHUB_API_URL", DEAD_END).env("GITHUB_SERVER_URL", DEAD_END);
        command.env("NO_PROXY", "127.0.0.1");
        command.args(arguments).current_dir(self.folder.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }
}

/// A loopback address on which nothing listens.
pub const DEAD_END: &str = "http://127.0.0.1:9";

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    files::list(folder).unwrap()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in files::files_below(from).unwrap() {
        files::copy(&from.join(&file), &to.join(&file)).unwrap();
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
