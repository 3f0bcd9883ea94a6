//! The variables with which a bundle runs. Only listed ones are passed on, so no secret is.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::diagnosis::Cause;
use crate::backend;
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::{Os, Runtime};

pub type Environment = BTreeMap<OsString, OsString>;

pub const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };

/// Variables with which no backend finds a GPU, for a program that has no `--backend`.
pub fn without_gpus() -> impl Iterator<Item = (&'static str, &'static str)> {
    backend::ALL.iter().filter_map(|backend| backend.devices.hidden_by)
}

/// This process's variables that one list of `variables.toml` names.
fn listed(list: &str) -> Environment {
    let file: toml::Table = include_str!("variables.toml").parse().expect("it is valid");
    let names: Vec<String> = file[list].clone().try_into().expect("it is valid");
    let is_listed = |name: &str| {
        names
            .iter()
            .any(|listed| name == listed || (listed.ends_with('_') && name.starts_with(listed)))
    };
    // Windows spells `Path` in several ways.
    let spell = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
    let variables = env::vars_os().map(|(name, value)| (spell(name), value));
    variables.filter(|(name, _)| is_listed(&name.to_string_lossy())).collect()
}

/// The variables that some cause suspects.
pub fn suspects() -> BTreeSet<String> {
    let causes = backend::ALL.iter().flat_map(|description| Cause::all(description.backend));
    causes.filter_map(|cause| cause.retry).flat_map(|retry| retry.unset).collect()
}

/// Whatever the user has set that decides which libraries, drivers and GPUs a program finds.
pub fn of_user() -> Environment {
    let mut environment = listed("gpu");
    // Vulkan looks for layers and drivers in these folders. The home itself stays out of reach,
    // because drivers write their caches there.
    let home = env::home_dir().unwrap_or_default();
    environment.insert("XDG_CONFIG_HOME".into(), home.join(".config").into());
    environment.insert("XDG_DATA_HOME".into(), home.join(".local/share").into());
    environment.extend(listed("user"));
    for name in suspects() {
        environment.extend(env::var_os(&name).map(|value| (name.into(), value)));
    }
    environment
}

/// That of a machine with the GPU's driver and nothing of its toolkit.
pub fn clean(scratch: &Path, runtime: Runtime) -> Result<Environment> {
    let mut environment = listed("gpu");
    for name in ["HOME", "TMPDIR", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA"] {
        environment.insert(name.into(), scratch.into());
    }
    // Otherwise an abort in ggml starts a debugger, whose output buries the reason.
    environment.insert("GGML_NO_BACKTRACE".into(), "1".into());
    let path = match env::var_os("SystemRoot") {
        Some(windows) if cfg!(windows) => windows_path(Path::new(&windows), runtime)?,
        _ => "/usr/bin:/bin".into(),
    };
    environment.insert("PATH".into(), path);
    #[cfg(target_os = "linux")]
    environment.extend(link_host_libraries(&scratch.join("host"), runtime)?);
    Ok(environment)
}

/// Windows' own folders, which hold the drivers, and those of a runtime that the host supplies.
fn windows_path(windows: &Path, runtime: Runtime) -> Result<OsString> {
    let mut folders = vec![windows.join("System32"), windows.to_owned()];
    if runtime == Runtime::Host {
        let libraries = host_libraries("PATH", runtime);
        folders.extend(libraries.iter().filter_map(|library| library.parent().map(Path::to_owned)));
        folders.dedup();
    }
    Ok(env::join_paths(folders)?)
}

/// Containers keep the driver on `LD_LIBRARY_PATH`, often beside the toolkit. A folder of links
/// to the driver's files keeps the driver and hides the toolkit.
#[cfg(target_os = "linux")]
fn link_host_libraries(folder: &Path, runtime: Runtime) -> Result<Option<(OsString, OsString)>> {
    let libraries = host_libraries("LD_LIBRARY_PATH", runtime);
    files::create_folder(folder)?;
    for library in &libraries {
        let link = folder.join(files::name(library));
        if !link.exists() {
            std::os::unix::fs::symlink(std::path::absolute(library)?, link)?;
        }
    }
    Ok((!libraries.is_empty()).then(|| ("LD_LIBRARY_PATH".into(), folder.into())))
}

/// The files on a search path that a user's machine would have too, in search order.
fn host_libraries(variable: &str, runtime: Runtime) -> Vec<PathBuf> {
    let is_supplied = |path: &PathBuf| {
        let name = files::name(path);
        let mut parts = backend::ALL.iter().flat_map(|backend| backend.libraries.driver_parts);
        path.is_file()
            && (is_from_gpu_stack(&name, runtime) || parts.any(|part| name.contains(part)))
    };
    let search_path = env::var_os(variable).unwrap_or_default();
    let folders = env::split_paths(&search_path)
        .filter(|folder| !folder.ends_with(backend::cuda::STUB_FOLDER));
    // The loader passes over a folder that it cannot read, too.
    folders
        .flat_map(|folder| files::list(&folder).unwrap_or_default())
        .filter(is_supplied)
        .collect()
}

/// Whether `name` is a library that the bundle leaves to the driver or the GPU runtime of the host.
pub fn is_from_gpu_stack(name: &str, runtime: Runtime) -> bool {
    match loader::provider(Os::HOST, name) {
        Provider::Driver => true,
        Provider::GpuRuntime => runtime == Runtime::Host,
        Provider::System | Provider::Bundle => false,
    }
}
