//! The build's environment, made from a short list instead of being inherited.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

/// What compilers need to start. `CFLAGS`, `LD_LIBRARY_PATH`, `ROCM_PATH` and the like are absent
/// on purpose.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "HOME", "PATH", "TMPDIR", "DEVELOPER_DIR",
    "APPDATA", "COMSPEC", "INCLUDE", "LIB", "LIBPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS",
    "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)",
    "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "WINDIR",
];

#[derive(Clone, Debug)]
pub struct Environment(BTreeMap<String, OsString>);

impl Environment {
    pub fn of_this_machine() -> Self {
        let inherited =
            INHERITED.iter().filter_map(|&name| Some((name.to_owned(), env::var_os(name)?)));
        let mut environment = Self(inherited.collect());
        // Errors are recognised by their English wording.
        environment.set("LC_ALL", "C");
        environment.set("VSLANG", "1033");
        environment
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(name).map(OsString::as_os_str)
    }

    /// The program that a build would run by this name or path.
    pub(crate) fn find(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), env::current_dir().ok()?).ok()
    }

    pub fn add_to_path(&mut self, folder: &Path) -> Result<()> {
        let mut folders: Vec<PathBuf> =
            self.0.get("PATH").iter().flat_map(env::split_paths).collect();
        // Moving /usr/bin forward would change which compiler is found.
        if !folders.iter().any(|present| present == folder) {
            folders.insert(0, folder.to_owned());
        }
        self.set("PATH", env::join_paths(folders)?);
        Ok(())
    }

    pub fn apply(&self, command: impl Into<Command>) -> Command {
        let mut command = command.into();
        command.env_clear().envs(&self.0);
        command
    }
}
