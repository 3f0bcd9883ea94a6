//! Drives CMake and Ninja, and checks that they did as they were told.

mod excerpt;
mod log;
mod ninja;
mod offline;
mod readback;
mod reply;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub use self::log::Log;
use self::ninja::Ninja;
use self::offline::Offline;
pub use self::reply::{Reply, Target};
use crate::build::toolchain::{Environment, Tools};
use crate::host::console::{Progress, Unit};
use crate::host::files;
use crate::model::{Invocation, Leg};

/// A configured build folder that has passed the read-back.
pub struct BuildTree {
    pub ninja: Ninja,
    environment: Environment,
    offline: Offline,
    pub source: PathBuf,
    pub folder: PathBuf,
    /// The products and every plugin: what is compiled, and where staging starts.
    pub roots: Vec<Target>,
    /// Every file that the build can make, among them the libraries that the roots need.
    pub outputs: Vec<PathBuf>,
}

impl BuildTree {
    pub fn configure(
        leg: &Leg,
        tools: &Tools,
        invocation: &Invocation,
        [source, folder]: [&Path; 2],
        log: &mut Log,
    ) -> Result<Self> {
        let mut environment = tools.environment.clone();
        invocation.environment.iter().for_each(|(name, value)| environment.set(name, value));
        let offline = Offline::enforce(&mut environment)?;
        forget_configuration(folder)?;
        reply::request(folder)?;
        let (cmake, definitions) = (&tools.build.cmake, invocation.definitions());
        let shell = Shell::new()?;
        let command = environment
            .apply(cmd!(shell, "{cmake} -S {source} -B {folder} -G Ninja {definitions...}"));
        let mut output = Vec::new();
        let configured = log.run("configuring", command, |line| output.push(line.to_owned()));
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
        let products = leg.promise.products();
        let is_root = |target: &Target| target.is_plugin() || products.contains(&target.name);
        // Ninja watches neither the linker nor the system's libraries, so what ships is linked anew.
        let shipped = reply.targets.iter().filter(|it| is_root(it) || it.is_shared_library());
        for file in shipped.filter_map(Target::file).filter(|file| file.is_relative()) {
            files::remove(&folder.join(file))?;
        }
        let outputs =
            reply.targets.iter().filter_map(|target| Some(folder.join(target.file()?))).collect();
        let roots = reply.targets.into_iter().filter(is_root).collect();
        Ok(Self {
            ninja: Ninja { program: tools.build.ninja.clone(), folder: folder.to_owned() },
            environment,
            offline,
            source: source.to_owned(),
            folder: folder.to_owned(),
            roots,
            outputs,
        })
    }

    fn root_names(&self) -> Vec<String> {
        self.roots.iter().map(|target| target.name.clone()).collect()
    }

    /// Every object file that the roots need, as Ninja names them.
    pub fn objects(&self) -> Result<Vec<String>> {
        let inputs = BTreeSet::from_iter(self.ninja.inputs(&self.root_names())?);
        Ok(inputs.into_iter().filter(|input| is_object(Path::new(input))).collect())
    }

    /// Every source file and header that went into the roots, as the compilers reported them.
    pub fn compiled_files(&self) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::from_iter(self.ninja.inputs(&self.root_names())?);
        let mut headers = self.ninja.headers()?;
        headers.retain(|object, _| files.contains(object));
        files.extend(headers.into_values().flatten());
        Ok(files)
    }

    /// Starts the objects in this order.
    pub fn compile(&self, objects: &[String], jobs: usize, log: &mut Log) -> Result<()> {
        self.run_ninja("compiling", &self.ninja.in_order(objects)?, jobs, log)
    }

    pub fn link(&self, jobs: usize, log: &mut Log) -> Result<()> {
        self.run_ninja("linking", &self.root_names(), jobs, log)
    }

    /// Deletes every program and library, so that the next link reads the objects again.
    pub fn remove_linked(&self) -> Result<()> {
        let is_linked = |path: &&PathBuf| path.starts_with(&self.folder) && !is_object(path);
        self.outputs.iter().filter(is_linked).try_for_each(|path| files::remove(path))
    }

    fn run_ninja(
        &self,
        activity: &str,
        arguments: &[String],
        jobs: usize,
        log: &mut Log,
    ) -> Result<()> {
        let (ninja, folder, jobs) = (&self.ninja.program, &self.folder, jobs.to_string());
        let shell = Shell::new()?;
        let command = cmd!(shell, "{ninja} -C {folder} -j {jobs} {arguments...}");
        let progress = Progress::new(activity, 0, Unit::Items);
        let compiled = log.run(activity, self.environment.apply(command), |line| {
            if let Some((done, total)) = ninja_status(line) {
                progress.set(done, total);
            }
        });
        self.offline.require_no_download().and(compiled)
    }
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o" || extension == "obj")
}

/// Objects stay, but the cache goes: an old value would outlive its flag, and CMake reports
/// unused variables only when they are new. `--fresh` would delete the objects too.
fn forget_configuration(folder: &Path) -> Result<()> {
    files::remove(&folder.join("CMakeCache.txt"))?;
    let is_compiler_record = |entry: &PathBuf| entry.join("CMakeSystem.cmake").exists();
    let entries = files::list(&folder.join("CMakeFiles"))?;
    entries.into_iter().filter(is_compiler_record).try_for_each(|entry| files::remove(&entry))
}

/// Reads "[12/340] Building ...".
fn ninja_status(line: &str) -> Option<(u64, u64)> {
    let (done, total) = line.strip_prefix('[')?.split_once(']')?.0.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}
