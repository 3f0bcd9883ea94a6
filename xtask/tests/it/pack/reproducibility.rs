//! The same folder gives the same bytes.

use std::fs::{self, File};
use std::time::SystemTime;

use xtask::host::{digest, files};

use super::{MIB, noise, text};
use crate::harness::{Project, Run};

fn project() -> Project {
    let project = Project::empty();
    project.write("bundle/lib/library", [text(3 * MIB), noise(MIB), text(MIB / 2)].concat());
    project.write("bundle/lib.kpack", noise(MIB + 5));
    project.write("bundle/LICENSE", text(1000));
    project
}

/// Checks the printed hash on the way.
fn hash(project: &Project, folder: &str, threads: &str) -> String {
    let run = project.run(&["pack", folder, "--out", "bundle.zip", "--threads", threads]);
    let sha256 = digest::sha256(&fs::read(project.path("bundle.zip")).unwrap());
    run.exits(0).says(&sha256);
    sha256
}

#[test]
fn the_thread_count_changes_nothing() {
    let project = project();
    let hashes = ["1", "2", "7", "1000"].map(|threads| hash(&project, "bundle", threads));
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{hashes:?}");
}

#[test]
fn place_times_and_modes_change_nothing() {
    let (first, second) = (project(), project());
    for name in files::files_below(&second.path("bundle")).unwrap() {
        let file = File::options().write(true).open(second.path("bundle").join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    }
    assert_eq!(hash(&first, "bundle", "2"), hash(&second, "./bundle/lib/../", "2"));
}

#[test]
fn the_current_folder_is_packed_under_its_own_name() {
    let project = project();
    let mut command = project.command(&["pack", ".", "--out", "../dot.zip"]);
    Run::of(command.current_dir(project.path("bundle"))).says(&hash(&project, "bundle", "1"));
}

/// Holds every host to one result. A new zip or libdeflate, or a change of settings, may move it.
#[test]
fn every_host_writes_these_bytes() {
    let expected = "9348eb7b43e6b2a236c1ddd85c61462e415ae0a4029eff8805286c3e8678cf56";
    assert_eq!(hash(&project(), "bundle", "2"), expected);
}

#[cfg(unix)]
#[test]
fn a_tarball_is_one_stream_whatever_the_thread_count() {
    let project = project();
    project.write(&format!("bundle/{}/name", "long".repeat(40)), text(512));
    project.write("bundle/empty-file", "");
    fs::create_dir(project.path("bundle/empty-folder")).unwrap();
    for name in ["bundle.tar.gz", "bundle.tar.xz"] {
        let bytes = ["1", "7"].map(|threads| {
            project.run(&["pack", "bundle", "--out", name, "--threads", threads]).exits(0);
            fs::read(project.path(name)).unwrap()
        });
        assert!(bytes[0] == bytes[1]);
        // Python's streaming reader stops at the end of the first gzip stream.
        let python = format!("import tarfile; tarfile.open('{name}', 'r|*').extractall('out')");
        for unpack in [format!("tar xf {name} -C out"), format!("python3 -c \"{python}\"")] {
            let script = format!("mkdir out && {unpack} && diff -r bundle out/bundle && rm -r out");
            let mut shell = std::process::Command::new("sh");
            Run::of(shell.args(["-c", &script]).current_dir(project.path(""))).exits(0);
        }
    }
}
