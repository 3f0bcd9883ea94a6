//! Runs a bundle's programs, and the child that loads its libraries, away from this machine's tools.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use object::elf::{DT_RPATH, DT_RUNPATH};
use serde::de::DeserializeOwned;

use super::child::{self, Question, Request};
use super::device::Device;
use super::environment::{self, Environment, LIBRARY_PATH};
use super::installed::{Installed, Member};
use super::shim;
use crate::binary::{Kind, Linkage};
use crate::host::files;
use crate::host::partial::Scratch;
use crate::host::process::{self, Outcome};
use crate::model::{Os, Promise};

/// ROCm's libraries are over a gigabyte, and a driver can be slow to start.
pub const LOAD_LIMIT: Duration = Duration::from_secs(120);
const LINES_QUOTED: usize = 4;
const MOST_TROUBLE: usize = 200;

/// `Err` says how the bundle misbehaved. The tool's own failures travel in an outer `Result`.
pub type Verdict<T> = Result<T, String>;

pub struct Session {
    pub bundle: Installed,
    pub promise: Promise,
    pub environment: Environment,
    /// The emulator, with its arguments, through which every command runs. Empty for none.
    pub launcher: Vec<OsString>,
    /// The lines that tell of trouble, from every process so far.
    pub trouble: RefCell<Vec<String>>,
    scratch: Scratch,
}

impl Session {
    /// Starts with a clean environment.
    pub fn new(path: &Path, promise: &Promise) -> Result<Self> {
        child::suppress_error_dialogs();
        let scratch = Scratch::new()?;
        let bundle = Installed::new(path, promise, scratch.path())?;
        let environment = environment::clean(scratch.path(), promise.runtime)?;
        let promise = promise.clone();
        let trouble = RefCell::default();
        Ok(Self { bundle, promise, environment, launcher: Vec::new(), trouble, scratch })
    }

    /// The first program, or the library. Of a binding's package it is ggml's own library.
    pub fn entry(&self) -> Option<&Member> {
        if self.is_binding() {
            return self.bundle.members.iter().find(|member| member.is_ggml());
        }
        self.bundle.entry(self.promise.products().first()?)
    }

    /// Whether the bundle is an unknown project's, and has no program.
    pub fn is_binding(&self) -> bool {
        self.promise.products().iter().all(String::is_empty)
    }

    /// An unknown project may have dozens of programs, and some that compute nothing.
    pub fn narrow_to_one_program(&mut self) {
        let Self { bundle, promise, .. } = self;
        if promise.project.name.is_empty() {
            promise.project.programs.sort_by_cached_key(|name| {
                let has_ggml = bundle.entry(name).is_some_and(|program| bundle.has_ggml(program));
                (!has_ggml, !name.contains("cli"), !name.contains("server"))
            });
            promise.project.programs.truncate(1);
        }
    }

    /// Has the loader search `folders` before all others.
    pub fn search_in(&mut self, folders: &[PathBuf]) -> Result<()> {
        if folders.is_empty() {
            return Ok(());
        }
        let path = self.environment.entry(LIBRARY_PATH.into()).or_default();
        // An empty entry would stand for the working directory.
        let later = env::split_paths(path).filter(|folder| !folder.as_os_str().is_empty());
        *path = env::join_paths(folders.iter().cloned().chain(later))?;
        Ok(())
    }

    /// Keeps those lines of a process's output that a cause may be known by.
    pub fn note_trouble(&self, output: &str) {
        const SIGNS: [&str; 5] = ["error", "fail", "cannot", "not found", "not support"];
        let mut trouble = self.trouble.borrow_mut();
        for line in lines_of(output) {
            let lower_case = line.to_lowercase();
            if SIGNS.iter().any(|sign| lower_case.contains(sign)) && trouble.len() < MOST_TROUBLE {
                trouble.push(self.bundle.relative(line));
            }
        }
    }

    /// The folder in which everything runs.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut words = Vec::from_iter(self.launcher.iter().map(OsString::as_os_str));
        words.push(program.as_ref());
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
        self.note_trouble(&outcome.stderr);
        self.note_trouble(&outcome.stdout);
        let fate = match outcome.status.map(|status| (status, status.code())) {
            None => format!("did not finish within {} seconds", limit.as_secs()),
            // A loader exits with 126 or 127, and Windows reports its errors as negative codes.
            Some((status, None | Some(..0 | 126 | 127))) => format!("died ({status})"),
            Some(_) => return Ok(Ok(outcome)),
        };
        Ok(Err(format!("{fate}{}", self.last_words(&outcome))))
    }

    /// Whether the program's help names `flag`.
    pub fn has_flag(&self, program: &Member, flag: &str) -> Result<bool> {
        let help = self.finish(self.command(&program.path, &["--help"]), LOAD_LIMIT)?;
        let help = help.map(|output| output.stdout + &output.stderr).unwrap_or_default();
        Ok(help.split([' ', ',', '\r', '\n']).any(|word| word == flag))
    }

    /// The last lines of a program's output, ready to be appended to a message.
    pub fn last_words(&self, outcome: &Outcome) -> String {
        let output =
            if outcome.stderr.trim().is_empty() { &outcome.stdout } else { &outcome.stderr };
        let mut lines = Vec::from_iter(lines_of(output));
        lines.dedup();
        let last = lines[lines.len().saturating_sub(LINES_QUOTED)..].join(" | ");
        if last.is_empty() { last } else { format!(": {}", self.bundle.relative(last)) }
    }

    /// Puts a question to a child process that has loaded what `entry` loads.
    pub fn ask<T: DeserializeOwned>(
        &self,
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
        let flag = format!("--{}", child::FLAG);
        let mut command = self.command(env::current_exe()?, &["probe", &flag]);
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

    /// The libraries that `members` need, and that neither the bundle nor this machine has.
    pub fn absent_libraries(&self, entry: &Member, members: Vec<&Member>) -> Result<Vec<String>> {
        let needs = members.iter().flat_map(|member| &member.binary.needs);
        let mut names = BTreeSet::from_iter(needs.map(|need| need.name.clone()));
        names.retain(|name| self.bundle.member(name).is_none());
        Ok(self.ask(entry, Question::Absent(Vec::from_iter(names)))?.unwrap_or_default())
    }

    /// The devices that a library finds by itself. `None` if it has no function that lists them.
    pub fn devices_of(&self, library: &Member) -> Result<Verdict<Option<Vec<Device>>>> {
        let function = self.promise.project.devices_function.clone();
        self.ask(library, Question::LibraryDevices { function })
    }

    /// What the child opens in order to have every plugin that `entry` would load.
    pub fn plugin_paths(&self, entry: &Member, plugins: &[PathBuf]) -> Result<Vec<PathBuf>> {
        plugins.iter().map(|plugin| self.plugin_path(entry, plugin)).collect()
    }

    /// What the child opens in order to have `plugin` loaded as `entry` would load it.
    fn plugin_path(&self, entry: &Member, plugin: &Path) -> Result<PathBuf> {
        if Os::HOST != Os::Linux || entry.binary.kind != Kind::Program {
            return Ok(plugin.to_owned());
        }
        let inherited = if entry.binary.runpath.is_some() { &[][..] } else { &entry.binary.rpath };
        let needs = [plugin.to_string_lossy().into_owned()];
        self.write_shim(plugin, shim::library(&needs, DT_RPATH, &expand(entry, inherited))?)
    }

    fn libraries_of(&self, entry: &Member) -> Result<Vec<PathBuf>> {
        let needs = entry.binary.needs.iter().filter(|need| need.linkage != Linkage::Weak);
        let needs: Vec<String> = needs.map(|need| need.name.clone()).collect();
        let mut libraries = match (entry.binary.kind, Os::HOST) {
            (Kind::Library, _) => vec![entry.path.clone()],
            (Kind::Program, Os::Linux) => {
                let (tag, folders) = match &entry.binary.runpath {
                    Some(runpath) => (DT_RUNPATH, runpath),
                    None => (DT_RPATH, &entry.binary.rpath),
                };
                let shim = shim::library(&expand(entry, &needs), tag, &expand(entry, folders))?;
                vec![self.write_shim(&entry.path, shim)?]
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

    fn write_shim(&self, file: &Path, shim: Vec<u8>) -> Result<PathBuf> {
        let path = self.folder().join(format!("{}.shim", files::name(file)));
        files::write(&path, shim)?;
        Ok(path)
    }
}

/// The child has ggml's model reader refuse many files on purpose, so those lines are left out.
fn lines_of(output: &str) -> impl Iterator<Item = &str> {
    output.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("gguf_"))
}

/// Replaces `$ORIGIN` and its like by the folder of `entry`.
fn expand(entry: &Member, paths: &[String]) -> Vec<String> {
    let words = ["${ORIGIN}", "$ORIGIN", "@loader_path", "@executable_path"];
    let folder = entry.folder().to_string_lossy();
    let expand =
        |path: &String| words.iter().fold(path.clone(), |path, word| path.replace(word, &folder));
    paths.iter().map(expand).collect()
}
