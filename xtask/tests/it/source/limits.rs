//! A source past the limits is refused, and leaves nothing in the cache.

use std::fs::File;
use std::io::Write;

use tar::{EntryType, Header};
use xtask::host::files;

use super::cache::cached;
use super::{run_source, write_tree};
use crate::harness::Project;
use crate::harness::repository::Upstream;

#[track_caller]
fn refuses(project: &Project, source: &str, cause: &str) {
    run_source(project, &["--source", source]).exits(1).says("limit of").says(cause);
    assert!(cached(project, "trees").is_empty() && cached(project, "git").is_empty());
}

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header
}

/// Only the headers are there, so a reader that believes them first meets no damage.
fn write_headers(project: &Project, members: impl IntoIterator<Item = (String, u64)>) {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, size) in members {
        tar.append_data(&mut header(EntryType::Regular, size), name, &[][..]).unwrap();
    }
    project.write("sd.tar", tar.into_inner().unwrap());
}

#[test]
fn an_archive_is_refused_by_its_headers() {
    let project = Project::new();
    write_headers(&project, [("zeros".to_owned(), 300 << 20)]);
    refuses(&project, "sd.tar", "256.00 MiB for an archive of its size");
    write_headers(&project, [("a/".repeat(600) + "b", 0)]);
    refuses(&project, "sd.tar", "a path of 1201 bytes");
    write_headers(&project, [("a".repeat(1 << 20), 0)]);
    refuses(&project, "sd.tar", "a member's header");
    // Unpacking would create the folders that no member names.
    write_headers(&project, (0..600).map(|number| (format!("{number}/{}b", "a/".repeat(99)), 0)));
    refuses(&project, "sd.tar", "50000 files and folders");
}

#[test]
fn a_zip_is_held_to_the_sizes_that_it_states() {
    let project = Project::new();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("zeros", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&[0; 1 << 16]).unwrap();
    let mut bytes = zip.finish().unwrap().into_inner();
    let size_field = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap() + 24;
    let mut state_size = |size: u32| {
        bytes[size_field..][..4].copy_from_slice(&size.to_le_bytes());
        project.write("sd.zip", &bytes);
    };
    state_size(300 << 20);
    refuses(&project, "sd.zip", "for an archive of its size");
    state_size(10);
    run_source(&project, &["--source", "sd.zip"]).exits(1).says("cannot unpack");
    assert!(cached(&project, "trees").is_empty());
}

#[test]
fn a_folder_is_refused_for_its_files_and_its_label_but_not_for_its_models() {
    let project = Project::new();
    write_tree(&project.path("sd"));
    let create =
        |name: &str, size| File::create(project.path(name)).unwrap().set_len(size).unwrap();
    create("sd/weights.bin", 1 << 30);
    refuses(&project, "sd", "1.00 GiB");
    std::fs::rename(project.path("sd/weights.bin"), project.path("sd/weights.gguf")).unwrap();
    create("sd/sd-source.json", 17 << 20);
    refuses(&project, "sd", "sd-source.json");
    files::remove(&project.path("sd/sd-source.json")).unwrap();
    run_source(&project, &["--source", "sd"]).exits(0);
}

#[test]
fn a_commit_whose_folders_repeat_each_other_is_not_checked_out() {
    let Upstream { project, sd, .. } = Upstream::new();
    // Each round holds the previous tree ten times, so a few objects name a billion files.
    let head = sd.head();
    let mut content = format!("blob\t{}", sd.git(&["rev-parse", "HEAD:src/main.cpp"]));
    for round in 0..9 {
        let (kind, hash) = content.split_once('\t').unwrap();
        let mode = if round == 0 { "100644" } else { "040000" };
        let lines: String = (0..10).map(|name| format!("{mode} {kind} {hash}\t{name}\n")).collect();
        project.write("listing", lines);
        let mut git = std::process::Command::new("git");
        git.arg("mktree")
            .current_dir(&sd.folder)
            .stdin(File::open(project.path("listing")).unwrap());
        content =
            format!("tree\t{}", String::from_utf8(git.output().unwrap().stdout).unwrap().trim());
    }
    let commit = sd.git(&["commit-tree", "-p", &head, "-m", "Many", &content["tree\t".len()..]]);
    sd.git(&["update-ref", "HEAD", &commit]);
    refuses(&project, "trial", "50000 files and folders");
}
