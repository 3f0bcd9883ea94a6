//! Runs git so that the result does not depend on who runs it.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rayon::prelude::*;
use xshell::{Shell, cmd};

use super::draft;
use crate::formats::Stamp;
use crate::host::process::{self, Outcome};
use crate::model::Project;

/// Git for Windows understands this name too.
const NOWHERE: &str = "/dev/null";

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.longpaths=true",
    // Housekeeping would go on in the background, after the cache's lock is released.
    "gc.autoDetach=false",
    "maintenance.auto=false",
    // Only this version lets a commit be fetched by its hash from any server.
    "protocol.version=2",
    "http.lowSpeedLimit=1000",
    "http.lowSpeedTime=60",
];

const ISOLATED_SETTINGS: &[&str] = &[
    "core.attributesFile=/dev/null",
    "core.eol=lf",
    "user.name=sd-xtask",
    "user.email=sd-xtask@invalid",
];

/// What git sets for its hooks, and what would point it at the caller's repository.
const LOCATION_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// With these options ssh fails where it would prompt, and gives up on a silent server as HTTP does.
const SSH: &str = "ssh -o BatchMode=yes -o ConnectTimeout=60 -o ServerAliveInterval=20";

/// Keeps a command line within what Windows allows.
const FILES_PER_CALL: usize = 128;

const TOKEN_VARIABLE: &str = "SD_XTASK_GIT_TOKEN";

#[derive(Clone)]
pub struct Git {
    options: Vec<OsString>,
    token: Option<String>,
    reads_user_settings: bool,
}

/// A path of a commit.
#[derive(Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub kind: EntryKind,
    pub hash: String,
    pub path: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
}

impl Git {
    /// For a user's checkout, which only their own settings describe correctly.
    pub fn in_checkout(folder: &Path) -> Self {
        Self::new(vec!["-C".into(), folder.into()]).with_user_settings()
    }

    /// For plain files, even where `folder` lies inside some repository.
    pub fn without_repository(folder: &Path) -> Self {
        Self::new(vec!["-C".into(), folder.into(), "--git-dir".into(), NOWHERE.into()])
    }

    /// For a repository of our own, where the user's settings are ignored.
    pub fn in_bare_repository(folder: &Path) -> Self {
        Self::new(vec!["--git-dir".into(), folder.into()])
    }

    fn new(options: Vec<OsString>) -> Self {
        Self { options, token: None, reads_user_settings: false }
    }

    /// Gives the token to `server` alone, and only if the server asks for a password.
    pub fn with_token(mut self, server: &str, token: String) -> Self {
        let helper =
            format!("!f() {{ echo username=x-access-token; echo password=${TOKEN_VARIABLE}; }}; f");
        // The empty helper turns off the user's own helpers, which would store the token.
        for helper in ["", &helper] {
            let setting = format!("credential.{server}.helper={helper}");
            self.options.extend(["-c".into(), setting.into()]);
        }
        Self { token: Some(token), ..self }
    }

    pub fn with_user_settings(self) -> Self {
        Self { reads_user_settings: true, ..self }
    }

    /// A user's own ssh command is kept. On Unix that command has no terminal to prompt on.
    pub fn without_ssh_prompts(mut self) -> Result<Self> {
        // GIT_SSH_COMMAND overrides the setting by itself.
        if env::var_os("GIT_SSH").is_none()
            && !self.attempt(&["config", "--get", "core.sshCommand"])?.succeeded()
        {
            self.options.extend(["-c".into(), format!("core.sshCommand={SSH}").into()]);
        }
        Ok(self)
    }

    pub fn with_work_tree(mut self, folder: &Path) -> Self {
        self.options.extend(["-C".into(), folder.into(), "--work-tree".into(), folder.into()]);
        self
    }

    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        let outcome = self.attempt(arguments)?;
        let complaint = format!("{}\n{}", outcome.stdout.trim(), outcome.stderr.trim());
        let verb = arguments.first().unwrap_or(&"");
        ensure!(outcome.succeeded(), "`git {verb}` failed:\n{}", complaint.trim());
        Ok(outcome.stdout.trim_end().to_owned())
    }

    pub fn attempt(&self, arguments: &[&str]) -> Result<Outcome> {
        process::capture(self.command(arguments)?, None)
    }

    /// Hands over each line as git prints it, and stops git at the first error.
    pub fn stream(
        &self,
        arguments: &[&str],
        on_line: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let status = process::stream(self.command(arguments)?, on_line)?;
        ensure!(status.success(), "`git {}` failed", arguments.join(" "));
        Ok(())
    }

    /// Runs a command that prints one line for each file.
    pub fn for_each_file(&self, command: &[&str], entries: &[TreeEntry]) -> Result<Vec<String>> {
        let outputs = entries.par_chunks(FILES_PER_CALL).map(|entries| {
            let paths: Vec<&str> = entries.iter().map(|entry| entry.path.as_str()).collect();
            self.read(&[command, &["--"], &paths].concat())
        });
        let outputs: Vec<String> = outputs.collect::<Result<_>>()?;
        Ok(outputs.iter().flat_map(|output| output.lines()).map(str::to_owned).collect())
    }

    pub fn tree(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let listing = self.read(&["ls-tree", "-r", "-z", "--full-tree", commit])?;
        let entries = listing.split('\0').filter_map(|line| {
            let (facts, path) = line.split_once('\t')?;
            let kind = match facts.split(' ').next()? {
                "120000" => EntryKind::Link,
                "160000" => EntryKind::Submodule,
                _ => EntryKind::File,
            };
            let hash = facts.rsplit(' ').next()?.to_owned();
            Some(TreeEntry { kind, hash, path: path.to_owned() })
        });
        Ok(entries.collect())
    }

    pub fn commit(&self, revision: &str) -> Result<String> {
        self.read(&["rev-parse", "--verify", &format!("{revision}^{{commit}}")])
    }

    fn commit_date(&self, commit: &str) -> Result<Timestamp> {
        let text = self.read(&["rev-list", "--timestamp", "--max-count=1", commit, "--"])?;
        let seconds = text.split(' ').next().unwrap_or_default();
        Ok(Timestamp::from_second(seconds.parse()?)?)
    }

    /// `commits` and all that they descend from, sorted.
    pub fn ancestors(&self, commits: &[&str]) -> Result<Vec<String>> {
        let listed = self.read(&[&["rev-list"], commits, &["--"]].concat())?;
        let mut ancestors: Vec<String> = listed.lines().map(str::to_owned).collect();
        ancestors.sort();
        Ok(ancestors)
    }

    /// The stamp of `commit` without any change to it.
    pub fn stamp(&self, project: &Project, commit: &str, source_repo: String) -> Result<Stamp> {
        let format = "--format=%(refname:strip=2)";
        let tags = self.read(&["for-each-ref", format, "--merged", commit, "refs/tags"])?;
        let base = project.highest_release(tags.lines());
        let tag = match &base {
            Some(base)
                if project.plain_tag && self.commit(&format!("refs/tags/{base}"))? == commit =>
            {
                base.clone()
            }
            base => draft::tag(base.as_ref(), commit),
        };
        Ok(Stamp {
            tag,
            upstream_tag: base,
            source_repo,
            source_commit: commit.to_owned(),
            patches: Vec::new(),
            left_out: Vec::new(),
            source_date: self.commit_date(commit)?,
        })
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let git = which::which("git").ok().context("git is not on PATH; install it")?;
        let isolated = if self.reads_user_settings { &[] } else { ISOLATED_SETTINGS };
        let settings = SETTINGS.iter().chain(isolated).flat_map(|setting| ["-c", setting]);
        let shell = Shell::new()?;
        let options = &self.options;
        let mut command =
            Command::from(cmd!(shell, "{git} {options...} {settings...} {arguments...}"));
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        if !self.reads_user_settings {
            let names = env::vars_os().map(|(name, _)| name);
            for name in names.filter(|name| name.to_string_lossy().starts_with("GIT_CONFIG")) {
                command.env_remove(name);
            }
            command.env("GIT_CONFIG_GLOBAL", NOWHERE);
            command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        }
        command.envs(self.token.iter().map(|token| (TOKEN_VARIABLE, token)));
        // Without optional locks, git leaves a checkout's index as it is.
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        // `git replace` would let a commit's hash stand for other files.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        // Some of git's messages are read, so they must not be translated.
        command.env("LC_ALL", "C");
        Ok(command)
    }
}
