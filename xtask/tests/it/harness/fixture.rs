//! Real builds of the tiny project in `tests/fixture`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use xtask::config::Config;
use xtask::host::Workspace;
use xtask::host::{files, unpack};
use xtask::toolchain::{BuildTools, Store};

use super::{Project, Run, copy_folder, entries, repository};

pub const TAG: &str = "trial-1";

/// The caller's, after a CMake and a Ninja that are installed once for all tests.
pub static PATH: LazyLock<OsString> = LazyLock::new(|| {
    let BuildTools { cmake, ninja, .. } = &*BUILD_TOOLS;
    let path = env::var_os("PATH").unwrap();
    let folders = [cmake, ninja].map(|tool| tool.parent().unwrap().to_owned());
    env::join_paths(folders.into_iter().chain(env::split_paths(&path))).unwrap()
});

pub static BUILD_TOOLS: LazyLock<BuildTools> = LazyLock::new(|| {
    let cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let config = Config::load(&repository().join("targets.toml")).unwrap();
    let workspace = Workspace { work: cache.clone(), cache };
    BuildTools::install(&config, &mut Store::open(&config, &workspace).unwrap()).unwrap()
});

impl Project {
    /// Has the tiny source in `source/`, and floors that any machine meets.
    pub fn with_source() -> Self {
        Self::new().and_source()
    }

    pub fn and_source(self) -> Self {
        copy_folder(&repository().join("xtask/tests/fixture"), &self.path("source"));
        self.lift_floors();
        self
    }

    /// Makes each Linux floor one that any machine meets.
    pub fn lift_floors(&self) {
        for line in self.read("targets.toml").lines().filter(|line| line.starts_with("ubuntu-")) {
            let name = line.split(' ').next().unwrap();
            self.edit("targets.toml", line, &format!("{name} = {{ glibc = \"99\" }}"));
        }
    }

    pub fn build_command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = self.command(&["build-leg", "--source", "source", "--tag", TAG]);
        command.args(arguments).env("PATH", &*PATH);
        command
    }

    pub fn build(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.build_command(arguments))
    }

    /// The bytes of the one asset that these arguments give with an empty work folder and cache.
    #[cfg(target_os = "linux")]
    #[track_caller]
    pub fn clean_asset(&self, arguments: &[&str]) -> Vec<u8> {
        files::remove(&self.path("clean")).unwrap();
        self.build(&[&["--work-dir", "clean", "--out", "clean/dist"], arguments].concat()).exits(0);
        fs::read(self.path("clean/dist").join(self.asset().file_name().unwrap())).unwrap()
    }

    /// Whether the library that the packed programs share holds this text.
    pub fn program_has(&self, text: &str) -> bool {
        let is_library = |path: &PathBuf| files::name(path).contains("stable-diffusion.");
        let library = entries(&self.unpacked()).into_iter().find(is_library).unwrap();
        memchr::memmem::find(&fs::read(library).unwrap(), text.as_bytes()).is_some()
    }

    /// Puts "word=" and the value of the macro `WORD` into the programs, after `preamble`.
    pub fn embed_word(&self, preamble: &str) {
        let file = "source/src/stable-diffusion.cpp";
        self.edit(file, "__FILE__ :", "__FILE__ \" word=\" WORD :");
        self.write(file, format!("{preamble}\n{}", self.read(file)));
    }

    /// Has the builds of the leg compile through `shim/cc` and `shim/c++`, which run `script` with
    /// the real compiler's name in `$real`.
    #[cfg(unix)]
    pub fn use_shims(&self, script: &str) {
        let mut defines = Vec::new();
        for (language, name) in [("C", "cc"), ("CXX", "c++")] {
            self.write_script(&format!("shim/{name}"), &format!("real={name}\n{script}"));
            let shim = self.path(&format!("shim/{name}"));
            defines.push(format!("CMAKE_{language}_COMPILER = '{}'", shim.display()));
        }
        self.add_to_leg(&host_leg(), &format!("defines = {{ {} }}", defines.join(", ")));
    }

    /// The zips and libraries in `dist/`.
    pub fn assets(&self) -> Vec<PathBuf> {
        let is_asset =
            |path: &PathBuf| path.extension().is_some_and(|it| it == "zip" || it == "sdlib");
        entries(&self.path("dist")).into_iter().filter(is_asset).collect()
    }

    #[track_caller]
    pub fn asset(&self) -> PathBuf {
        let [asset] = &self.assets()[..] else { panic!("{:?}", self.assets()) };
        asset.clone()
    }

    /// Unpacks the one asset afresh, and returns its top folder.
    #[track_caller]
    pub fn unpacked(&self) -> PathBuf {
        let (zip, folder) = (self.path("asset.zip"), self.path("unpacked"));
        files::copy(&self.asset(), &zip).unwrap();
        files::remove(&folder).unwrap();
        unpack::archive(&zip, &folder).unwrap();
        entries(&folder).pop().unwrap()
    }

    /// Removes every leg but these, and the entries that only the others name.
    pub fn keep_legs(&self, ids: &[&str]) {
        let text = self.read("targets.toml");
        let mut tables: Vec<&str> = text.split("\n[").collect();
        let is_kept = |leg: &str| ids.iter().any(|id| leg.contains(&format!("id = \"{id}\"")));
        tables.retain(|table| !table.starts_with("[leg]]") || is_kept(table));
        let selects_one = |defaults: &str| {
            let glob = globset::Glob::new(defaults.split('"').nth(1).unwrap()).unwrap();
            ids.iter().any(|id| glob.compile_matcher().is_match(id))
        };
        tables.retain(|table| !table.starts_with("[defaults]]") || selects_one(table));
        let legs: String = tables.iter().filter(|table| table.starts_with('[')).copied().collect();
        tables.retain(|table| match table.split(']').next().unwrap().split_once('.') {
            Some(("strings" | "fixes" | "downloads", name)) => {
                legs.contains(&format!("\"{name}\""))
            }
            _ => true,
        });
        self.write("targets.toml", tables.join("\n[") + "\n");
    }

    /// Adds lines to a leg.
    #[track_caller]
    pub fn add_to_leg(&self, id: &str, lines: &str) {
        let id = format!("id = \"{id}\"\n");
        self.edit("targets.toml", &id, &format!("{id}{lines}\n"));
    }
}

/// The leg that `build-leg` chooses on this machine.
pub fn host_leg() -> String {
    let config = Config::load(&Project::new().path("targets.toml")).unwrap();
    config.leg_or_baseline(None).unwrap().id.clone()
}

/// The files below `folder`, with forward slashes.
pub fn listing(folder: &Path) -> Vec<String> {
    files::files_below(folder).unwrap().iter().map(|file| files::slashed(file)).collect()
}
