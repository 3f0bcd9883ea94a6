//! Where Studio keeps the bundle that it installed, and how it starts the programs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::files;
use crate::model::Os;

const MARKS: [&str; 2] = [".unsloth-studio-owned", ".unsloth-sd-cpp-install.json"];
const FOLDER: &str = "stable-diffusion.cpp";

/// Below Studio's home, the files that show a folder to hold a CUDA runtime.
const RUNTIME_FILES: [&str; 4] = [
    "unsloth_studio/lib/python*/site-packages/nvidia/*/lib/libcu{dart,blas}.so.*",
    "unsloth_studio/lib/python*/site-packages/torch/lib/libcu{dart,blas}.so.*",
    "unsloth_studio/Lib/site-packages/nvidia/**/cu{dart,blas}64_*.dll",
    "unsloth_studio/Lib/site-packages/torch/lib/cu{dart,blas}64_*.dll",
];

fn default_home() -> PathBuf {
    env::home_dir().unwrap_or_default().join(".unsloth").join("studio")
}

fn home() -> PathBuf {
    let mut set = ["UNSLOTH_STUDIO_HOME", "STUDIO_HOME"].into_iter().flat_map(env::var);
    match set.find(|text| !text.trim().is_empty()).as_deref().map(str::trim) {
        None => default_home(),
        Some(text) => match Path::new(text).strip_prefix("~") {
            Ok(rest) => env::home_dir().unwrap_or_default().join(rest),
            Err(_) => text.into(),
        },
    }
}

/// The folder into which Studio unpacks.
pub fn install_folder() -> PathBuf {
    let home = home();
    if home == default_home() { home.with_file_name(FOLDER) } else { home.join(FOLDER) }
}

fn is_install_folder(folder: &Path) -> bool {
    MARKS.iter().any(|mark| folder.join(mark).is_file())
}

/// The bundle that Studio would run from `path`. Any other path is returned as it is.
pub fn bundle_in(path: &Path) -> Result<PathBuf> {
    let program = Os::HOST.executable("sd-cli");
    let has_program =
        |folder: &Path| ["", "bin"].iter().any(|bin| folder.join(bin).join(&program).is_file());
    if !is_install_folder(path) || has_program(path) {
        return Ok(path.to_owned());
    }
    let bundles = files::list(path)?.into_iter().filter(|folder| has_program(folder));
    let newest =
        bundles.max_by_key(|folder| folder.metadata().and_then(|data| data.modified()).ok());
    Ok(newest.unwrap_or_else(|| path.to_owned()))
}

/// What Studio puts first on the library path for a program that it installed: the program's own
/// folder, and a CUDA runtime if the bundle `borrows` one. Empty for any other program.
pub fn library_folders(program_folder: &Path, borrows: bool) -> Vec<PathBuf> {
    if !program_folder.ancestors().take(3).any(is_install_folder) {
        return Vec::new();
    }
    let mut folders = vec![program_folder.to_owned()];
    if borrows {
        let home = home();
        let found = RUNTIME_FILES.iter().flat_map(|glob| files::matching(&home, glob)).flatten();
        folders.extend(found.map(|file| home.join(file).with_file_name("")));
        folders.push("/usr/local/cuda/lib64".into());
        folders.dedup();
    }
    folders
}
