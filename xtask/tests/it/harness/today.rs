//! The tiny project in the shape of late 2026, as a folder or as the mirror's repositories.

use std::process::Command;

use serde_json::Value;
use xtask::host::files;

use super::fixture::PATH;
use super::repository;
use super::repository::Repository;
use super::{Project, Run, copy_folder};

pub const MIRROR: &str = "unslothai/stable-diffusion.cpp";
pub const SERIES: &str = "scripts/unsloth/ggml-patches";

impl Project {
    /// Lays today's files over the tiny source in `source/`.
    pub fn bring_source_up_to_date(&self) {
        copy_folder(&repository().join("xtask/tests/today"), &self.path("source"));
    }
}

/// The shipped configuration, with `github/` as GitHub.
pub struct Today {
    pub project: Project,
    pub sd: Repository,
    pub ggml: Repository,
}

impl Today {
    pub fn new() -> Self {
        let project = Project::shipped().and_source();
        project.bring_source_up_to_date();
        project.edit(
            "targets.toml",
            "upstream = \"leejet/stable-diffusion.cpp\"",
            "min_age_hours = 0",
        );
        let adopt = |from: &str, name: &str| {
            let folder = project.path(&format!("github/{name}"));
            files::create_parent(&folder).unwrap();
            std::fs::rename(project.path(from), &folder).unwrap();
            let repository = Repository::init(&folder);
            repository.commit_all();
            repository
        };
        let ggml = adopt("source/ggml", "leejet/ggml");
        let cutlass = adopt("source/thirdparty/cutlass", "NVIDIA/cutlass");
        let today = Self { sd: adopt("source", MIRROR), project, ggml };
        today.add_submodule("ggml", "leejet/ggml", &today.ggml.head());
        today.add_submodule("thirdparty/cutlass", "NVIDIA/cutlass", &cutlass.head());
        // It does not exist, so any attempt to fetch it fails.
        today.add_submodule("thirdparty/libwebp", "webmproject/libwebp", &"1".repeat(40));
        today.sd.git(&["tag", "master-982-0518b34"]);
        today
    }

    pub fn add_submodule(&self, path: &str, name: &str, commit: &str) {
        for (key, value) in [("path", path), ("url", &format!("../../{name}"))] {
            let key = format!("submodule.{}.{key}", name.replace('/', "-"));
            self.sd.git(&["config", "--file", ".gitmodules", &key, value]);
        }
        files::create_folder(&self.sd.folder.join(path)).unwrap();
        self.sd.stage_submodule(path, commit);
        self.sd.commit_all();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.env("GITHUB_SERVER_URL", self.project.path("github")).env("PATH", &*PATH);
        command
    }

    /// Runs `source --json`.
    pub fn source(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(&["source", "--json", "--out", "archives"]).args(arguments))
    }

    #[track_caller]
    pub fn prepared(&self) -> Value {
        self.source(&[]).exits(0).json()
    }

    /// Clones the mirror into `fork/`, with the submodules that a build needs.
    pub fn check_out(&self) -> Repository {
        let fork = Repository { folder: self.project.path("fork") };
        let folders = [&self.sd.folder, &fork.folder].map(|folder| folder.to_str().unwrap());
        self.sd.git(&["clone", "--quiet", folders[0], folders[1]]);
        let update = ["submodule", "update", "--init", "ggml", "thirdparty/cutlass"];
        fork.git(&[&["-c", "protocol.file.allow=always"], &update[..]].concat());
        fork
    }
}
