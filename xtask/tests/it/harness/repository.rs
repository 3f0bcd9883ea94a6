//! Real repositories that stand in for upstream, its ggml and a mirror.

use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::host::files;

use super::{Project, Run};

pub const MAIN_TEXT: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n";
pub const COMMIT_DATE: &str = "2026-01-02T03:04:05Z";

pub struct Repository {
    pub folder: PathBuf,
}

impl Repository {
    pub fn init(folder: &Path) -> Self {
        files::create_folder(folder).unwrap();
        let repository = Self { folder: folder.to_owned() };
        repository.git(&["init", "--quiet", "--initial-branch=master"]);
        repository
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_at(COMMIT_DATE, arguments)
    }

    #[track_caller]
    pub fn git_at(&self, date: &str, arguments: &[&str]) -> String {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=Test", "-c", "user.email=test@invalid"]).args(arguments);
        command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        command.envs([("GIT_AUTHOR_DATE", date), ("GIT_COMMITTER_DATE", date)]);
        command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
        Run::of(command.current_dir(&self.folder)).exits(0).stdout.trim().to_owned()
    }

    /// Commits one file, with anything that is staged, and returns the commit's hash.
    pub fn commit(&self, file: &str, text: &str) -> String {
        files::write(&self.folder.join(file), text).unwrap();
        self.git(&["add", file]);
        self.git(&["commit", "--quiet", "--message", file]);
        self.head()
    }

    pub fn commit_all(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", "More"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn stage_submodule(&self, folder: &str, commit: &str) {
        self.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{folder}")]);
    }
}

/// A project whose source `trial` is `up/sd`, released as `master-10-abc1234`.
pub struct Upstream {
    pub project: Project,
    pub sd: Repository,
    pub ggml: Repository,
}

impl Upstream {
    pub const RELEASE: &str = "master-10-abc1234";

    pub fn new() -> Self {
        let project = Project::new();
        let ggml = Repository::init(&project.path("github/up/ggml"));
        let sd = Repository::init(&project.path("github/up/sd"));
        sd.stage_submodule("ggml", &ggml.commit("kernel.c", "abort();\n"));
        // It does not exist, so any attempt to fetch it fails.
        sd.stage_submodule("frontend", &"1".repeat(40));
        let modules = ["ggml", "frontend"]
            .map(|name| format!("[submodule \"{name}\"]\npath = {name}\nurl = ../{name}\n"));
        sd.commit(".gitmodules", &modules.concat());
        sd.commit("CMakeLists.txt", "project(stable-diffusion)\n");
        sd.commit("src/main.cpp", MAIN_TEXT);
        sd.git(&["tag", Self::RELEASE]);
        project.edit("targets.toml", "[submodules]\n", "[submodules]\nfrontend = \"skip\"\n");
        project.append("targets.toml", "\n[sources.trial]\ngit = \"up/sd\"\nmin_age_hours = 0\n");
        Self { project, sd, ggml }
    }

    /// Adds keys to the source.
    pub fn configure(&self, keys: &str) {
        let header = "[sources.trial]\n";
        self.project.edit("targets.toml", header, &format!("{header}{keys}\n"));
    }
}
