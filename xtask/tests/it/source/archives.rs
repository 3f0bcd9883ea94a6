//! Archives as the source: ours, and anyone's.

use xtask::host::{digest, files};

use super::{archived_text, prepare, run_source, unpacked, write_tar, write_tree};
use crate::harness::repository::Upstream;
use crate::harness::{Project, entries};

#[test]
fn our_archive_keeps_its_stamp_packed_or_unpacked_until_it_is_edited() {
    let Upstream { project, .. } = Upstream::new();
    let original = prepare(&project, "trial");
    assert_eq!(prepare(&project, original["path"].as_str().unwrap()), original);
    let folder = unpacked(&project, &original);
    assert_eq!(prepare(&project, folder.to_str().unwrap()), original);

    files::write(&folder.join("src/main.cpp"), "edited").unwrap();
    assert_eq!(prepare(&project, folder.to_str().unwrap())["source_repo"], "local");
    write_tar(&folder, "sd", &project.path("edited.tar.gz"));
    run_source(&project, &["--source", "edited.tar.gz"]).exits(1).says("damaged, or was edited");
}

#[test]
fn the_tree_is_found_below_another_project_and_is_unpacked_once() {
    let project = Project::new();
    project.write("binding/CMakeLists.txt", "project(binding)\n");
    write_tree(&project.path("binding/vendor/sd"));
    write_tar(&project.path("binding"), "binding-1.0", &project.path("binding.crate"));
    let arguments = ["--source", "binding.crate"];

    let prepared = run_source(&project, &arguments).exits(0).says("unpacking").json();

    assert_eq!(archived_text(&project, &prepared, "CMakeLists.txt"), "project(stable-diffusion)\n");
    let sha256 = digest::sha256_file(&project.path("binding.crate")).unwrap();
    assert_eq!(prepared["source_commit"], sha256);
    assert!(!run_source(&project, &arguments).exits(0).stderr.contains("unpacking"));
}

#[test]
fn an_archive_with_two_trees_or_half_of_one_is_refused() {
    let project = Project::new();
    write_tree(&project.path("both/old"));
    write_tree(&project.path("both/new"));
    write_tar(&project.path("both"), "both", &project.path("both.tgz"));
    run_source(&project, &["--source", "both.tgz"]).exits(2).says("are source trees");
    let whole = std::fs::read(project.path("both.tgz")).unwrap();
    project.write("half.tgz", &whole[..whole.len() / 2]);
    run_source(&project, &["--source", "half.tgz"]).exits(1).says("cannot unpack half.tgz");
}

#[cfg(unix)]
#[test]
fn a_link_does_not_carry_a_file_of_this_machine_into_the_archive() {
    let Upstream { project, sd, .. } = Upstream::new();
    std::os::unix::fs::symlink(project.path("targets.toml"), sd.folder.join("link")).unwrap();
    sd.git(&["add", "link"]);
    sd.commit("linked", "");
    run_source(&project, &["--source", "trial"]).exits(1).says("outside the source");
    assert!(entries(&project.path("dist")).is_empty());
}
