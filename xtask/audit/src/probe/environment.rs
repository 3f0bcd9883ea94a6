//! The variables of a machine that has the GPU's driver and nothing of its toolkit.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::backend;
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::{Os, Runtime};

pub type Environment = BTreeMap<OsString, OsString>;

/// Variables with which no backend finds a GPU, for a program that has no `--backend`.
pub fn without_gpus() -> impl Iterator<Item = (&'static str, &'static str)> {
    backend::ALL.iter().filter_map(|backend| backend.devices.hidden_by)
}

pub fn clean(scratch: &Path, runtime: Runtime) -> Result<Environment> {
    let prefixes = || backend::ALL.iter().flat_map(|backend| backend.devices.variables);
    let is_passed_on =
        |name: &OsString| prefixes().any(|start| name.to_string_lossy().starts_with(start));
    let mut environment: Environment =
        env::vars_os().filter(|(name, _)| is_passed_on(name)).collect();
    for name in ["HOME", "TMPDIR", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA"] {
        environment.insert(name.into(), scratch.into());
    }
    // Otherwise an abort in ggml starts a debugger, whose output buries the reason.
    environment.insert("GGML_NO_BACKTRACE".into(), "1".into());
    match env::var_os("SystemRoot") {
        Some(windows) if cfg!(windows) => environment.extend([
            ("PATH".into(), windows_path(Path::new(&windows), runtime)?),
            ("SystemRoot".into(), windows),
        ]),
        _ => environment.extend([("PATH".into(), "/usr/bin:/bin".into())]),
    }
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
