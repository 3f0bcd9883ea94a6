//! Runs a bundle's programs, and the child that loads its libraries, away from this machine's tools.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

use super::child::{self, Question, Request};
use super::device::Device;
use super::environment::{self, Environment};
use super::installed::{Installed, Member};
use super::shim::{self, SearchPath};
use crate::binary::{Kind, Linkage};
use crate::host::files;
use crate::host::partial::Scratch;
use crate::host::process::{self, Outcome};
use crate::model::{Os, Promise};

/// ROCm's libraries are over a gigabyte, and a driver can be slow to start.
pub const LOAD_LIMIT: Duration = Duration::from_secs(120);
const LINES_QUOTED: usize = 4;

/// `Err` says how the bundle misbehaved. The tool's own failures travel in an outer `Result`.
pub type Verdict<T> = Result<T, String>;

pub struct Session {
    pub bundle: Installed,
    pub promise: Promise,
    environment: Environment,
    scratch: Scratch,
}

impl Session {
    /// `variables` are laid over the clean environment.
    pub fn new(path: &Path, promise: &Promise, variables: &[(String, String)]) -> Result<Self> {
        child::suppress_error_dialogs();
        let scratch = Scratch::new()?;
        let bundle = Installed::new(path, promise, scratch.path())?;
        let mut environment = environment::clean(scratch.path(), promise.runtime)?;
        environment.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Self { bundle, promise: promise.clone(), environment, scratch })
    }

    /// Has the loader search `folder` too, after those that it searches already.
    pub fn search_in(&mut self, folder: &Path) -> Result<()> {
        let variable = if Os::HOST == Os::Windows { "PATH" } else { "LD_LIBRARY_PATH" };
        let earlier =
            self.environment.get(OsStr::new(variable)).into_iter().flat_map(env::split_paths);
        let folders = env::join_paths(earlier.chain([folder.to_owned()]))?;
        self.environment.insert(variable.into(), folders);
        Ok(())
    }

    /// The folder in which everything runs.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        self.command_through(&[], program, arguments)
    }

    /// `launcher` is an emulator with its arguments, or empty.
    pub fn command_through(
        &self,
        launcher: &[OsString],
        program: impl AsRef<OsStr>,
        arguments: &[&str],
    ) -> Command {
        let words =
            Vec::from_iter(launcher.iter().map(OsString::as_os_str).chain([program.as_ref()]));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        command.args(arguments).env_clear().envs(&self.environment).current_dir(self.folder());
        command
    }

    /// Runs a command to its end, whatever its exit code. A crash or a hang is an `Err`.
    pub fn finish(&self, command: Command, limit: Duration) -> Result<Verdict<Outcome>> {
        let outcome = match process::capture(command, Some(limit)) {
            _ if process::was_interrupted() => bail!("interrupted"),
            Err(error) => return Ok(Err(format!("cannot be started: {}", error.root_cause()))),
            Ok(outcome) => outcome,
        };
        let fate = match outcome.status.map(|status| (status, status.code())) {
            None => format!("did not finish within {} seconds", limit.as_secs()),
            // A loader exits with 126 or 127, and Windows reports its errors as negative codes.
            Some((status, None | Some(..0 | 126 | 127))) => format!("died ({status})"),
            Some(_) => return Ok(Ok(outcome)),
        };
        Ok(Err(format!("{fate}{}", self.last_words(&outcome))))
    }

    /// The last lines of a program's output, ready to be appended to a message.
    pub fn last_words(&self, outcome: &Outcome) -> String {
        let output =
            if outcome.stderr.trim().is_empty() { &outcome.stdout } else { &outcome.stderr };
        let lines: Vec<&str> =
            output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LINES_QUOTED)..].join(" | ");
        if last.is_empty() { last } else { format!(": {}", self.bundle.relative(last)) }
    }

    /// Puts a question to a child process that has loaded what `entry` loads.
    pub fn ask<T: DeserializeOwned>(
        &self,
        entry: &Member,
        question: Question,
    ) -> Result<Verdict<T>> {
        self.ask_through(&[], entry, question)
    }

    pub fn ask_through<T: DeserializeOwned>(
        &self,
        launcher: &[OsString],
        entry: &Member,
        question: Question,
    ) -> Result<Verdict<T>> {
        let libraries = match question {
            Question::Absent(_) => Vec::new(),
            _ => self.libraries_of(entry)?,
        };
        let path = self.folder().join("request.json");
        let program_folder =
            (entry.binary.kind == Kind::Program).then(|| entry.folder().to_owned());
        files::write_json(&path, &Request { program_folder, libraries, question })?;
        files::remove(&child::answer_path(&path))?;
        let mut command = self.command_through(
            launcher,
            env::current_exe()?,
            &["probe", &format!("--{}", child::FLAG)],
        );
        command.arg(&path);
        if Os::HOST == Os::Macos && entry.binary.kind == Kind::Program {
            // dyld tries these last for an `@rpath` name, as it would the program's own entries.
            command.env("DYLD_FALLBACK_LIBRARY_PATH", expand(entry, &entry.binary.rpath).join(":"));
        }
        Ok(match self.finish(command, LOAD_LIMIT)? {
            Err(failure) => Err(format!("the process {failure}")),
            Ok(outcome) if !child::answer_path(&path).exists() => {
                Err(format!("the process exited early{}", self.last_words(&outcome)))
            }
            Ok(_) => files::read_json::<Verdict<T>>(&child::answer_path(&path))?
                .map_err(|failure| self.bundle.relative(failure)),
        })
    }

    /// Every file that `entry` brings in, once `plugin` has been opened too.
    pub fn loaded_files(
        &self,
        entry: &Member,
        plugin: Option<&Path>,
    ) -> Result<Verdict<Vec<PathBuf>>> {
        let plugin = plugin.map(|plugin| self.plugin_path(entry, plugin)).transpose()?;
        self.ask(entry, Question::LoadedFiles { plugin })
    }

    /// The libraries that `members` leave to a machine with a GPU, and that this machine lacks.
    pub fn absent_gpu_libraries(
        &self,
        entry: &Member,
        members: Vec<&Member>,
    ) -> Result<Vec<String>> {
        let needs = members.iter().flat_map(|member| &member.binary.needs);
        let mut names = BTreeSet::from_iter(needs.map(|need| need.name.clone()));
        names.retain(|name| environment::is_from_gpu_stack(name, self.promise.runtime));
        Ok(self.ask(entry, Question::Absent(Vec::from_iter(names)))?.unwrap_or_default())
    }

    /// The devices that a library finds by itself. `None` if it has no function that lists them.
    pub fn devices_of(&self, library: &Member) -> Result<Verdict<Option<Vec<Device>>>> {
        let function = self.promise.project.devices_function.clone();
        self.ask(library, Question::LibraryDevices { function })
    }

    /// What the child opens in order to have `plugin` loaded as `entry` would load it.
    pub fn plugin_path(&self, entry: &Member, plugin: &Path) -> Result<PathBuf> {
        if Os::HOST != Os::Linux || entry.binary.kind != Kind::Program {
            return Ok(plugin.to_owned());
        }
        let inherited = if entry.binary.runpath.is_some() { &[][..] } else { &entry.binary.rpath };
        let search_path = SearchPath::Rpath(expand(entry, inherited));
        self.write_shim(plugin, &[plugin.to_string_lossy().into_owned()], &search_path)
    }

    fn libraries_of(&self, entry: &Member) -> Result<Vec<PathBuf>> {
        let needs = entry.binary.needs.iter().filter(|need| need.linkage != Linkage::Weak);
        let needs: Vec<String> = needs.map(|need| need.name.clone()).collect();
        let mut libraries = match (entry.binary.kind, Os::HOST) {
            (Kind::Library, _) => vec![entry.path.clone()],
            (Kind::Program, Os::Linux) => {
                let search_path = match &entry.binary.runpath {
                    Some(runpath) => SearchPath::Runpath(expand(entry, runpath)),
                    None => SearchPath::Rpath(expand(entry, &entry.binary.rpath)),
                };
                vec![self.write_shim(&entry.path, &expand(entry, &needs), &search_path)?]
            }
            (Kind::Program, _) => expand(entry, &needs).into_iter().map(PathBuf::from).collect(),
        };
        if Os::HOST == Os::Windows && entry.binary.kind == Kind::Program {
            // Windows looks a function up in one DLL, and not in those that it needs.
            libraries
                .extend(self.bundle.closure(entry)[1..].iter().map(|member| member.path.clone()));
        }
        Ok(libraries)
    }

    fn write_shim(
        &self,
        file: &Path,
        needs: &[String],
        search_path: &SearchPath,
    ) -> Result<PathBuf> {
        let path = self.folder().join(format!("{}.shim", files::name(file)));
        files::write(&path, shim::library(needs, search_path)?)?;
        Ok(path)
    }
}

/// Replaces `$ORIGIN` and its like by the folder of `entry`.
fn expand(entry: &Member, paths: &[String]) -> Vec<String> {
    let words = ["${ORIGIN}", "$ORIGIN", "@loader_path", "@executable_path"];
    let folder = entry.folder().to_string_lossy();
    let expand =
        |path: &String| words.iter().fold(path.clone(), |path, word| path.replace(word, &folder));
    paths.iter().map(expand).collect()
}
