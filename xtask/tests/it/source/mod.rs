//! `source`, with real git and real pip on local folders.

mod archives;
mod cache;
mod checkouts;
mod fixes;
mod folders;
#[cfg(unix)]
mod leaks;
mod limits;
mod packages;
mod patches;
mod pins;
mod private;
mod repositories;
mod series;
#[cfg(unix)]
mod ssh;
mod submodules;

use std::path::{Path, PathBuf};

use serde_json::Value;
use xtask::host::{files, unpack};

use crate::harness::repository::MAIN_TEXT;
use crate::harness::{Project, Run, entries};

/// Settings that would change a checkout, a merge or a patch if they were obeyed.
const ODD_GIT_SETTINGS: &str = "\
[core]
autocrlf = true
[commit]
gpgsign = true
[merge]
ff = only
verifySignatures = true
[apply]
whitespace = error
[user]
useConfigOnly = true
";

/// Runs `source --json` as a user with odd git settings, and with `github/` as GitHub.
fn source_command(project: &Project, arguments: &[&str]) -> std::process::Command {
    project.write("gitconfig", ODD_GIT_SETTINGS);
    let mut command = project.command(&[&["source", "--json"], arguments].concat());
    command.env("GITHUB_SERVER_URL", project.path("github"));
    command.env("GIT_CONFIG_GLOBAL", project.path("gitconfig"));
    command
}

fn run_source(project: &Project, arguments: &[&str]) -> Run {
    Run::of(&mut source_command(project, arguments))
}

#[track_caller]
fn prepare(project: &Project, spec: &str) -> Value {
    run_source(project, &["--source", spec]).exits(0).json()
}

fn archive_path(project: &Project, prepared: &Value) -> PathBuf {
    project.path(prepared["path"].as_str().unwrap())
}

/// Unpacks the archive that `source` wrote, and returns its top folder.
fn unpacked(project: &Project, prepared: &Value) -> PathBuf {
    let folder = project.path(&format!("unpacked/{}", prepared["sha256"].as_str().unwrap()));
    unpack::archive(&archive_path(project, prepared), &folder).unwrap();
    entries(&folder).pop().unwrap()
}

fn archived_text(project: &Project, prepared: &Value, file: &str) -> String {
    files::read_text(&unpacked(project, prepared).join(file)).unwrap()
}

fn write_tree(root: &Path) {
    files::write(&root.join("CMakeLists.txt"), "project(stable-diffusion)\n").unwrap();
    files::write(&root.join("src/main.cpp"), MAIN_TEXT).unwrap();
    files::write(&root.join("ggml/kernel.c"), "abort();\n").unwrap();
}

fn write_tar(folder: &Path, top: &str, archive: &Path) {
    files::create_parent(archive).unwrap();
    let file = std::fs::File::create(archive).unwrap();
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
    tar.append_dir_all(top, folder).unwrap();
    tar.into_inner().unwrap().finish().unwrap();
}

/// Makes the Linux ROCm leg required, and has it need a fix that has these keys.
fn require_fix(project: &Project, keys: &str) {
    project.edit(
        "targets.toml",
        "gfx = [\"radeon\"]",
        "gfx = [\"radeon\"]\nrequired = true\nfixes = [\"trial\"]",
    );
    project
        .append("targets.toml", &format!("\n[fixes.trial]\nreason = \"renders abort\"\n{keys}\n"));
}
