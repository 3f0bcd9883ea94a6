//! Which ccache a build gets. The makers' release is a stand-in around this machine's real one.

use xtask::host::digest;

use crate::harness::fixture::PATH;
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

const FOLDER: &str = "ccache-4.99-linux-x86_64-musl-static";
const SHARD: [&str; 4] = ["--shard", "1/1", "--objects", "objects"];

/// A machine with Ubuntu 22.04's ccache, and a site that has the pinned one.
struct Scene {
    project: Project,
    github: Mirror,
    sha256: String,
}

impl Scene {
    fn new() -> Self {
        let (project, github) = (Project::with_source(), Mirror::start());
        project.write_script("old/ccache", "echo ccache version 4.5.1; [ $1 = --version ]");
        let real = which::which("ccache").unwrap();
        project.write_script("new/ccache", &format!("exec '{}' \"$@\"", real.display()));
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(vec![], <_>::default()));
        tar.append_dir_all(FOLDER, project.path("new")).unwrap();
        let archive = tar.into_inner().unwrap().finish().unwrap();
        let sha256 = digest::sha256(&archive);
        github.add(&format!("ccache/ccache/releases/download/v4.99/{FOLDER}.tar.gz"), archive);
        let pin = format!("[tools.ccache]\nversion = '4.99'\nsha256 = ['{:064}', '{sha256}']\n", 0);
        project.append("targets.toml", &pin);
        Self { project, github, sha256 }
    }

    fn build(&self, arguments: &[&str]) -> Run {
        let path = format!("{}:{}", self.project.path("old").display(), PATH.display());
        let mut command = self.project.build_command(arguments);
        Run::of(command.env("PATH", path).env("GITHUB_SERVER_URL", self.github.url()))
    }
}

#[test]
fn the_pinned_one_replaces_one_that_is_too_old_and_is_fetched_once() {
    let scene = Scene::new();
    scene.build(&SHARD).exits(0).says(&format!("installing {FOLDER}"));
    scene.build(&["--objects", "objects"]).exits(0).says("hits (100%)").never_says("shards");
    scene.build(&[]).exits(0).says("hits (100%)");
    assert_eq!(scene.github.site().requests.len(), 1);
}

#[test]
fn a_local_build_downloads_none() {
    let scene = Scene::new();
    scene
        .build(&[])
        .exits(0)
        .says("every run compiles everything; put ccache")
        .says("4.5, which is too old");
    assert!(scene.github.site().requests.is_empty());
}

#[test]
fn where_it_cannot_be_installed_only_a_shard_is_refused() {
    let scene = Scene::new();
    scene.project.edit("targets.toml", &scene.sha256, &format!("{:064}", 1));
    scene.build(&SHARD).exits(2).says("4.5, which is too old").says(&scene.sha256);
    scene.github.site().files.clear();
    scene.build(&["--release"]).exits(0).says("warning: building without a compiler cache");
}

#[test]
fn a_configuration_without_a_pin_gets_the_default_one() {
    let scene = Scene::new();
    scene.project.edit("targets.toml", "[tools.ccache]", "[tools.other]");
    let shipped = xtask::config::Config::load(&Project::shipped().path("targets.toml")).unwrap();
    scene.build(&SHARD).exits(2).says(&format!("/v{}/", shipped.tools["ccache"].version));
}

#[test]
fn a_lock_decides_whether_it_is_installed_and_the_receipt_names_it() {
    let scene = Scene::new();
    let Scene { project, github, sha256 } = &scene;
    project.keep_legs(&["linux-x64-cpu"]);
    project.write("targets.lock", "schema = 1");
    scene.build(&SHARD).exits(2).says("targets.lock does not allow ccache-4.99");
    assert!(github.site().requests.is_empty());

    Run::of(project.command(&["lock"]).env("GITHUB_SERVER_URL", github.url())).exits(0);
    scene.build(&["--release"]).exits(0).never_says("warning");
    let receipt = xtask::formats::Receipt::path_beside(&project.asset());
    assert!(std::fs::read_to_string(receipt).unwrap().contains(sha256));
}
