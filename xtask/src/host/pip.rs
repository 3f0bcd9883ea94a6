//! Python's package installer, which brings the user's index, proxy and certificates with it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{files, process};

pub fn python() -> Result<PathBuf> {
    // On Windows `python3` is usually a stub that opens the Store.
    let names = if cfg!(windows) { ["python", "python3"] } else { ["python3", "python"] };
    (names.iter().find_map(|name| which::which(name).ok()))
        .context("Python is not on PATH; install Python 3 with pip")
}

/// The version of [`python`], which must be this one or later.
pub(crate) fn python_from([major, minor]: [u32; 2]) -> Result<String> {
    let shell = Shell::new()?;
    let python = python()?;
    let banner = process::read(cmd!(shell, "{python} --version"))?;
    let numbers = banner.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    ensure!(
        numbers.ge([major, minor]),
        "{} is {banner}; put Python {major}.{minor} or later first on PATH",
        python.display()
    );
    Ok(banner)
}

/// Downloads one `name==version` into `folder`, which must be empty. pip refuses a file whose
/// hash is not among `sha256`, before it runs any of it.
pub fn download(
    requirement: &str,
    sha256: &[String],
    options: &[&str],
    folder: &Path,
) -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    let requirements = scratch.path().join("requirements.txt");
    let hashes: String = sha256.iter().map(|hash| format!(" --hash=sha256:{hash}")).collect();
    files::write(&requirements, format!("{requirement}{hashes}\n"))?;
    let shell = Shell::new()?;
    let python = python()?;
    process::read(cmd!(
        shell,
        "{python} -m pip download --quiet --disable-pip-version-check --no-deps --require-hashes
         {options...} --requirement {requirements} --dest {folder}"
    ))
    .with_context(|| format!("pip cannot download {requirement}"))?;
    files::list(folder)?.pop().with_context(|| format!("pip saved no file for {requirement}"))
}
