//! Drives CMake and Ninja, and checks that they did as they were told.

mod excerpt;
mod log;
mod ninja;
mod offline;
mod readback;
mod reply;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub use self::log::Log;
use self::ninja::{CompileCommand, EDITED_FILE, Ninja, OBJECTS_TARGET};
use self::offline::Offline;
pub use self::reply::{Reply, Target};
use super::Build;
use super::ccache::blind_spots::{self, FileNames};
use crate::host::console::{Progress, Unit};
use crate::host::{files, process};
use crate::model::Invocation;
use crate::plan::LIBRARY_RULES;
use crate::toolchain::Environment;

/// A configured build folder that has passed the read-back.
pub struct BuildTree {
    pub ninja: Ninja,
    environment: Environment,
    offline: Offline,
    jobs: usize,
    /// The leg's own copy of the source.
    pub source: PathBuf,
    pub folder: PathBuf,
    /// The products and every plugin: what is compiled, and where staging starts.
    pub roots: Vec<Target>,
    /// Every file that the build can make, among them the libraries that the roots need.
    pub outputs: Vec<PathBuf>,
    /// The command for every object that the roots need, by the name that Ninja gives the object.
    pub objects: BTreeMap<String, CompileCommand>,
    /// What the source goes without, because this machine's tools cannot compile it.
    pub left_out: Vec<String>,
    file_names: FileNames,
}

impl BuildTree {
    pub(super) fn configure(
        build: &Build<'_>,
        invocation: &Invocation,
        log: &mut Log,
    ) -> Result<Self> {
        let Build { tools, cmake_folder: folder, .. } = build;
        let leg = build.leg;
        let source = build.folder.join("src");
        let mut environment = tools.environment.clone();
        invocation.environment.iter().for_each(|(name, value)| environment.set(name, value));
        let offline = Offline::enforce(&mut environment)?;
        reply::request(folder)?;
        files::write(&build.folder.join(LIBRARY_RULES), include_str!("library.cmake"))?;

        let cmake = &tools.build.cmake;
        let definitions = invocation.definitions();
        let shell = Shell::new()?;
        let command = cmd!(shell, "{cmake} -S {source} -B {folder} -G Ninja {definitions...}");
        let mut output = Vec::new();
        let configured =
            log.run("configuring", environment.apply(command), |line| output.push(line.to_owned()));
        offline.require_no_download().and(configured)?;

        let reply = Reply::read(folder)?;
        let faults = readback::faults(leg, invocation, tools.sdk.as_ref(), &reply, &output);
        ensure!(
            faults.is_empty(),
            "CMake did not configure `{}` as asked:\n- {}\nfull log: {}",
            leg.id,
            faults.join("\n- "),
            log.path.display()
        );
        let outputs = reply
            .targets
            .iter()
            .filter_map(|target| Some(folder.join(target.file.as_ref()?)))
            .collect();
        let products = leg.promise.products();
        let mut roots = reply.targets;
        roots.retain(|target| target.is_plugin || products.contains(&target.name));

        let ninja = Ninja { program: tools.build.ninja.clone(), folder: folder.clone() };
        let inputs = BTreeSet::from_iter(ninja.inputs(&names_of(&roots))?);
        let mut objects = ninja.commands()?;
        objects.retain(|output, _| is_object(Path::new(output)) && inputs.contains(output));
        let searched = vec![source.clone(), build.folder.join("headers"), folder.clone()];
        Ok(Self {
            file_names: FileNames::list(searched, &ninja.generated_files()?)?,
            left_out: readback::left_out(leg, &output),
            folder: folder.clone(),
            jobs: build.jobs,
            ninja,
            environment,
            offline,
            source,
            roots,
            outputs,
            objects,
        })
    }

    /// Every source file and header that went into the roots, as the compilers reported them.
    pub fn compiled_files(&self) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::from_iter(self.ninja.inputs(&names_of(&self.roots))?);
        files.extend(self.ninja.headers()?.into_values().flatten());
        Ok(files)
    }

    /// The path of a compiled file relative to `root`, if the file is in `root`.
    ///
    /// An object from the compiler cache may name its headers by their paths in another work folder,
    /// so only the last two folders of `root` are compared.
    pub fn relative_to(&self, root: &Path, compiled_file: &str) -> Option<PathBuf> {
        let path = files::without_dots(&self.folder.join(compiled_file));
        if let Ok(relative) = path.strip_prefix(root) {
            return Some(relative.to_owned());
        }
        let ending = format!("/{}/{}/", files::name(root.parent()?), files::name(root));
        Some(files::slashed(&path).rsplit_once(&ending)?.1.into())
    }

    /// Sets the objects that [`Self::compile`] makes, the order in which they start, and their keys.
    pub fn write_build_file(&self, objects: &[String]) -> Result<()> {
        let keys = self.objects.iter().map(|(object, CompileCommand { command, file, .. })| {
            let search_path = self.file_names.search_path(command, &self.folder.join(file));
            (object.clone(), self.file_names.key(&search_path))
        });
        self.ninja.edit(objects, &keys.collect())
    }

    pub fn compile(&self, log: &mut Log) -> Result<()> {
        self.run("compiling", self.ninja_command(&[OBJECTS_TARGET.to_owned()])?, log)
    }

    pub fn link(&self, log: &mut Log) -> Result<()> {
        self.run("linking", self.ninja_command(&names_of(&self.roots))?, log)
    }

    /// Asks ccache for the chosen objects, compiling none, and returns those that ccache lacks.
    pub fn missing_from_cache(&self) -> Result<Vec<String>> {
        let mut command = self.ninja_command(&["-k0", OBJECTS_TARGET].map(str::to_owned))?;
        // On a miss ccache starts the compiler through this program, which does not exist.
        command.env("CCACHE_PREFIX", "sd-xtask-cache-miss").env_remove("CCACHE_STATSLOG");
        process::capture(command, None)?;
        let (cached, missing): (Vec<String>, _) =
            self.objects.keys().cloned().partition(|object| self.folder.join(object).exists());
        // The real run fetches the cached objects again, so that its hit rate counts them.
        cached.iter().try_for_each(|object| files::remove(&self.folder.join(object)))?;
        Ok(missing)
    }

    /// Compiles every object whose cached copy could be outdated.
    pub fn redo_uncacheable(&self, log: &mut Log) -> Result<()> {
        let roots = [&self.source, &self.source.with_file_name("headers"), &self.folder];
        let in_roots = |file: &String| {
            roots.iter().find_map(|root| Some(root.join(self.relative_to(root, file)?)))
        };
        let mut headers = self.ninja.headers()?;
        let late_files = self.file_names.late_files()?;
        let late_names = BTreeSet::from_iter(late_files.iter().map(|file| files::name(file)));
        let may_be_hidden = |header: &String| {
            late_names.contains(&files::name(header.as_ref()))
                && !in_roots(header).is_some_and(|path| late_files.contains(&path))
        };
        let mut has_hidden_inputs: BTreeMap<PathBuf, bool> = BTreeMap::new();
        let mut uncacheable = BTreeSet::new();
        for (object, CompileCommand { command, file, .. }) in &self.objects {
            let search_path = self.file_names.search_path(command, &self.folder.join(file));
            let mut read = headers.remove(object).unwrap_or_default();
            read.push(files::slashed(file));
            let mut is_uncacheable = read.iter().any(may_be_hidden);
            for path in read.iter().filter_map(in_roots).filter(|path| path.is_file()) {
                if !has_hidden_inputs.contains_key(&path) {
                    has_hidden_inputs.insert(path.clone(), blind_spots::has_hidden_inputs(&path)?);
                }
                is_uncacheable |=
                    has_hidden_inputs[&path] || !self.file_names.covers(&search_path, &path);
            }
            if is_uncacheable {
                uncacheable.insert(self.folder.join(object));
            }
        }
        if uncacheable.is_empty() {
            return Ok(());
        }
        uncacheable.iter().try_for_each(|object| files::remove(object))?;
        let mut command = self.ninja_command(&[OBJECTS_TARGET.to_owned()])?;
        command.env("CCACHE_RECACHE", "1");
        self.run("compiling what cannot be cached", command, log)
    }

    /// Deletes every program and library, so that the next link reads the objects again.
    pub fn remove_linked(&self) -> Result<()> {
        let is_linked = |path: &&PathBuf| path.starts_with(&self.folder) && !is_object(path);
        self.outputs.iter().filter(is_linked).try_for_each(|path| files::remove(path))
    }

    fn ninja_command(&self, arguments: &[String]) -> Result<Command> {
        let Ninja { program, folder } = &self.ninja;
        let jobs = self.jobs.to_string();
        let shell = Shell::new()?;
        let command =
            cmd!(shell, "{program} -C {folder} -f {EDITED_FILE} -j {jobs} {arguments...}");
        Ok(self.environment.apply(command))
    }

    fn run(&self, activity: &str, command: Command, log: &mut Log) -> Result<()> {
        let progress = Progress::new(activity, 0, Unit::Items);
        let compiled = log.run(activity, command, |line| {
            if let Some((done, total)) = ninja_status(line) {
                progress.set(done, total);
            }
        });
        self.offline.require_no_download().and(compiled)
    }
}

fn names_of(targets: &[Target]) -> Vec<String> {
    targets.iter().map(|target| target.name.clone()).collect()
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o" || extension == "obj")
}

/// Reads "[12/340] Building ...".
fn ninja_status(line: &str) -> Option<(u64, u64)> {
    let (done, total) = line.strip_prefix('[')?.split_once(']')?.0.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}
