//! What `pack` refuses, and that it leaves no litter when it does.

use xtask::host::files;

use crate::harness::Project;

#[test]
fn a_wrong_call_exits_with_2() {
    let project = Project::empty();
    project.write("bundle/file", "content");
    files::create_folder(&project.path("empty")).unwrap();
    let calls = [
        ("missing", "out.zip", "is not a folder"),
        ("bundle/file", "out.zip", "is not a folder"),
        ("empty", "out.zip", "nothing to pack"),
        ("bundle", "empty", "name the zip file"),
        ("bundle", "bundle/new/out.zip", "is inside"),
    ];
    for (folder, out, message) in calls {
        project.run(&["pack", folder, "--out", out]).exits(2).says(message);
    }
    assert_eq!(files::files_below(&project.path("")).unwrap().len(), 1);
}

#[cfg(unix)]
#[test]
fn what_a_zip_cannot_hold_is_named_and_the_old_zip_is_kept() {
    use std::os::unix::fs::symlink;
    use std::path::Path;
    use std::process::Command;

    use crate::harness::Run;

    let check = |name: &str, create: &dyn Fn(&Path)| {
        let project = Project::empty();
        project.write("bundle/file", "content");
        project.write("out/bundle.zip", "old");
        create(&project.path("bundle").join(name));
        project.run(&["pack", "bundle", "--out", "out/bundle.zip"]).exits(1).says("oddity");
        assert_eq!(crate::harness::entries(&project.path("out")).len(), 1);
        assert_eq!(project.read("out/bundle.zip"), "old");
    };
    check("oddity", &|path| symlink("nowhere", path).unwrap());
    check("oddity", &|path| symlink(".", path).unwrap());
    check("oddity", &|path| drop(Run::of(Command::new("mkfifo").arg(path)).exits(0)));
    check(r"oddity\name", &|path| files::write(path, "").unwrap());
}
