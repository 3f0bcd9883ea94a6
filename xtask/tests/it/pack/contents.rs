//! What ends up in the zip, and how.

use std::fs;

use xtask::build::pack;
use xtask::host::{digest, files};

use super::{MIB, noise, pack_and_read, read_with_every_reader, text};
use crate::harness::Project;

#[test]
fn files_of_every_size_around_a_mebibyte_come_back_whole() {
    let project = Project::empty();
    let sizes = [0, 1, MIB - 1, MIB, MIB + 1, 3 * MIB];
    let contents = sizes.map(text);
    for (index, content) in contents.iter().enumerate() {
        project.write(&format!("bundle/lib/{index} größe"), content);
    }
    let members = pack_and_read(&project);
    assert_eq!(members.len(), sizes.len());
    for (index, (member, content)) in members.iter().zip(&contents).enumerate() {
        assert_eq!(member.name, format!("bundle/lib/{index} größe"));
        assert_eq!((&member.sha256, member.mode), (&digest::sha256(content), 0o100_644));
    }
}

#[test]
fn only_what_would_not_shrink_is_stored() {
    let project = Project::empty();
    let files = [
        ("a.kpack", [text(2000), noise(3 * MIB)].concat(), true),
        ("b-mixed.so", [noise(2 * MIB), text(MIB), noise(MIB)].concat(), false),
        ("c-repeated.dat", noise(20_000).repeat(100), false),
    ];
    files.iter().for_each(|(name, content, _)| project.write(&format!("bundle/{name}"), content));
    for (member, (name, content, is_stored)) in pack_and_read(&project).iter().zip(files) {
        assert_eq!((member.is_stored, &member.sha256), (is_stored, &digest::sha256(&content)));
        assert!(is_stored || member.packed_size < content.len() * 9 / 10, "{name}");
    }
}

#[test]
fn the_result_describes_the_zip() {
    let project = Project::empty();
    project.write("bundle/lib/library", text(2 * MIB));
    files::create_folder(&project.path("bundle/outputs")).unwrap();
    let out = project.path("bundle.zip");
    let packed = pack::folder(&project.path("bundle"), &out).unwrap();
    assert_eq!(packed.sha256, digest::sha256(&fs::read(&out).unwrap()));
    assert_eq!(packed.size, out.metadata().unwrap().len());

    let seen = read_with_every_reader(&project, "bundle.zip");
    assert_eq!((&*seen[1].name, seen[1].mode), ("bundle/outputs/", 0o040_755));
    let [member] = &packed.members[..] else { panic!("{packed:?}") };
    assert_eq!((&*member.path, member.size), ("lib/library", 2 * MIB as u64));
    assert_eq!(member.packed_size, seen[0].packed_size as u64);
}

#[cfg(unix)]
#[test]
fn links_become_copies_and_the_executable_bit_is_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let project = Project::empty();
    project.write("bundle/libggml.so.0.9", "library");
    let library = project.path("bundle/libggml.so.0.9");
    fs::set_permissions(library, fs::Permissions::from_mode(0o4700)).unwrap();
    symlink("libggml.so.0.9", project.path("bundle/libggml.so.0")).unwrap();
    let members = pack_and_read(&project);
    assert_eq!(members.len(), 2);
    for member in members {
        assert_eq!((member.mode, member.sha256), (0o100_755, digest::sha256(b"library")));
    }
}

#[test]
fn a_zip_is_smaller_than_pythons() {
    let project = Project::empty();
    project.write("bundle/text", text(MIB));
    let ours = pack_and_read(&project)[0].packed_size;
    let mut python = std::process::Command::new(xtask::host::pip::python().unwrap());
    python.args(["-m", "zipfile", "-c", "python.zip", "bundle/text"]).current_dir(project.path(""));
    crate::harness::Run::of(&mut python).exits(0);
    assert!(ours < read_with_every_reader(&project, "python.zip")[0].packed_size * 95 / 100);
}

/// Such a file is deflated as a stream, by another compressor.
#[test]
fn a_file_of_over_512_mib_comes_back_whole() {
    let project = Project::empty();
    project.write("bundle/text", text(MIB));
    fs::File::create(project.path("bundle/zeros")).unwrap().set_len(513 << 20).unwrap();
    project.run(&["pack", "bundle", "--out", "bundle.zip"]).exits(0);
    let mut zip =
        zip::ZipArchive::new(fs::File::open(project.path("bundle.zip")).unwrap()).unwrap();
    assert!(std::io::read_to_string(zip.by_index(0).unwrap()).unwrap().as_bytes() == text(MIB));
    assert_eq!(zip.by_index(1).unwrap().size(), 513 << 20);
}
