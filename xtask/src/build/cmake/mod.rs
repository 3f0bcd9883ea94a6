//! Drives CMake and Ninja, and checks that they did as they were told.

mod excerpt;
mod log;
mod offline;
mod readback;
mod reply;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub use self::log::Log;
use self::offline::Offline;
pub use self::reply::{Reply, Target};
use crate::build::toolchain::{Environment, Tools};
use crate::host::console::{Progress, Unit};
use crate::host::{files, process};
use crate::model::{Invocation, Leg};

/// A configured build folder that has passed the read-back.
pub struct BuildTree<'a> {
    tools: &'a Tools,
    environment: Environment,
    offline: Offline,
    pub source: PathBuf,
    pub folder: PathBuf,
    /// The products and every plugin: what is compiled, and where staging starts.
    pub roots: Vec<Target>,
    /// Every file that the build can make, among them the libraries that the roots need.
    pub outputs: Vec<PathBuf>,
}

impl<'a> BuildTree<'a> {
    pub fn configure(
        leg: &Leg,
        tools: &'a Tools,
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
            tools,
            environment,
            offline,
            source: source.to_owned(),
            folder: folder.to_owned(),
            roots,
            outputs,
        })
    }

    pub fn root_names(&self) -> Vec<String> {
        self.roots.iter().map(|target| target.name.clone()).collect()
    }

    /// Every object file that the roots need, as Ninja names them.
    pub fn objects(&self) -> Result<Vec<String>> {
        let mut inputs = self.inputs()?;
        inputs.retain(|input| input.ends_with(".o") || input.ends_with(".obj"));
        Ok(inputs)
    }

    /// Every source file and header that went into the roots, as the compilers reported them.
    pub fn compiled_files(&self) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::from_iter(self.inputs()?);
        let (ninja, folder) = (&self.tools.build.ninja, &self.folder);
        let shell = Shell::new()?;
        let listing = process::read(cmd!(shell, "{ninja} -C {folder} -t deps"))?;
        // Each object's line is followed by its headers, indented. Objects of old builds linger.
        let (mut headers, mut is_current) = (BTreeSet::new(), false);
        for line in listing.lines() {
            match line.strip_prefix("    ") {
                Some(header) => headers.extend(is_current.then_some(header)),
                None => {
                    is_current = line.split_once(": #deps").is_some_and(|it| files.contains(it.0))
                }
            }
        }
        files.extend(headers.into_iter().map(str::to_owned));
        Ok(files)
    }

    fn inputs(&self) -> Result<Vec<String>> {
        let (ninja, folder, roots) = (&self.tools.build.ninja, &self.folder, self.root_names());
        let shell = Shell::new()?;
        let inputs = process::read(cmd!(shell, "{ninja} -C {folder} -t inputs {roots...}"))?;
        Ok(inputs.lines().map(|input| input.trim_matches(['\'', '"']).to_owned()).collect())
    }

    pub fn compile(&self, targets: &[String], jobs: usize, log: &mut Log) -> Result<()> {
        let (ninja, folder, jobs) = (&self.tools.build.ninja, &self.folder, jobs.to_string());
        let shell = Shell::new()?;
        let command = cmd!(shell, "{ninja} -C {folder} -j {jobs} {targets...}");
        let progress = Progress::new("compiling", 0, Unit::Items);
        let compiled = log.run("compiling", self.environment.apply(command), |line| {
            if let Some((done, total)) = ninja_status(line) {
                progress.set(done, total);
            }
        });
        self.offline.require_no_download().and(compiled)
    }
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
