//! `toolchain`, against a loopback site that is laid out as the vendor's is.

mod lock;
mod preflight;

use std::path::PathBuf;

use xtask::host::{digest, files};
use xtask::model::Arch;
use xtask::toolchain::VisualStudio;

use crate::harness::cuda_site::serve_cuda;
use crate::harness::fixture::{PATH, listing};
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

const CUBLAS: &str = "libcublas/windows-x86_64/libcublas.zip";

fn install(project: &Project, leg: &str) -> Run {
    Run::of(project.command(&["toolchain", leg]).env("PATH", &*PATH))
}

fn cuda_site(size: u64) -> (Project, Mirror) {
    let (project, mirror) = (Project::new(), Mirror::start());
    mirror.serve_toolchain(&project, "cuda12");
    serve_cuda(&mirror, "12.8.1", Some(size));
    (project, mirror)
}

#[test]
fn cuda_is_laid_together_resumed_and_then_cached() {
    let (project, mirror) = cuda_site(1000);
    project
        .run(&["toolchain", "windows-x64-cuda12", "--dry-run"])
        .exits(0)
        .says("libcublas for windows-x86_64");
    assert!(mirror.site().requests.is_empty());

    mirror.site().cut_once.push(CUBLAS.to_owned());
    let root = PathBuf::from(install(&project, "windows-x64-cuda12").exits(0).stdout.trim());
    assert!(root.join("bin/cuda_nvcc.dll").is_file());
    assert_eq!(files::read_text(&root.join("share/doc/libcublas/LICENSE")).unwrap(), "libcublas");
    let half = mirror.site().files[CUBLAS].len() / 2;
    let last = mirror.site().requests.iter().rfind(|(path, _)| path == CUBLAS).cloned();
    assert_eq!(last, Some((CUBLAS.to_owned(), half)));

    mirror.site().files.clear();
    install(&project, "windows-x64-cuda12").exits(0);
}

#[test]
fn a_failed_install_is_not_taken_for_a_finished_one() {
    let (project, mirror) = cuda_site(1000);
    let sound = mirror.site().files.insert(CUBLAS.to_owned(), b"tampered".to_vec()).unwrap();
    for _ in 0..2 {
        install(&project, "windows-x64-cuda12").exits(1).says("was expected; nothing was kept");
    }
    mirror.add(CUBLAS, sound);
    let root = PathBuf::from(install(&project, "windows-x64-cuda12").exits(0).stdout.trim());
    assert_eq!(listing(&root).len(), 8);
}

#[test]
fn a_full_disk_is_seen_before_the_download() {
    let (project, mirror) = cuda_site(1 << 55);
    install(&project, "windows-x64-cuda12").exits(1).says("--cache-dir");
    assert_eq!(mirror.site().requests.len(), 1);
}

#[test]
fn a_pinned_hash_overrules_the_vendors_manifest() {
    let (project, _mirror) = cuda_site(1000);
    let pinned =
        format!("\"12.8.1\", sha256.windows = \"{}\"", digest::sha256(b"another manifest"));
    project.edit("targets.toml", "\"12.8.1\"", &pinned);
    install(&project, "windows-x64-cuda12").exits(1).says("redistrib_12.8.1.json has SHA-256");
}

#[cfg(unix)]
#[test]
fn the_vulkan_sdk_is_held_to_the_hash_that_lunarg_publishes() {
    let (project, mirror) = (Project::new(), Mirror::start());
    mirror.serve_toolchain(&project, "vulkan");

    project.write("1.4.328.1/x86_64/bin/glslc", "compiler");
    let python = "import tarfile\nwith tarfile.open('sdk', 'w:xz') as tar: tar.add('1.4.328.1')";
    let mut pack = std::process::Command::new(xtask::host::pip::python().unwrap());
    Run::of(pack.args(["-c", python]).current_dir(project.path(""))).exits(0);
    let (path, sdk) = (
        "1.4.328.1/linux/vulkansdk-linux-x86_64-1.4.328.1.tar.xz",
        std::fs::read(project.path("sdk")).unwrap(),
    );
    mirror.add(&format!("download/{path}"), sdk.clone());
    for (content, code) in [(&b"other"[..], 1), (&sdk, 0)] {
        mirror.add(
            &format!("sha/{path}.json"),
            serde_json::json!({ "sha": digest::sha256(content) }).to_string(),
        );
        install(&project, "linux-x64-vulkan").exits(code);
    }
}

#[test]
fn the_visual_cpp_runtime_comes_from_the_newest_redistributable() {
    let project = Project::empty();
    let newest = "VC/Redist/MSVC/14.44.35112/x64/Microsoft.VC143.CRT/vcruntime140.dll";
    project.write(newest, "");
    project.write(&newest.replace("14.44.35112", "14.9.1"), "");
    project.write("VC/Redist/MSVC/14.44.35112/debug_nonredist/x64/Debug/vcruntime140d.dll", "");
    let compiler = project.path("VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe");
    let studio = VisualStudio::around(&compiler, Arch::X64).unwrap();
    assert_eq!(studio.redistributable("VCRUNTIME140.dll"), Some(project.path(newest)));
    assert_eq!(studio.redistributable("vcruntime140d.dll"), None);
}
