//! A folder either works or is refused, and nothing outside ours is harmed.

use crate::harness::{Project, entries};

#[test]
fn a_path_that_cmake_would_misread_is_refused_before_anything_runs() {
    let project = Project::with_source();
    project.write("models/keep", "precious");
    let before = entries(&project.path(""));
    for flag in ["--work-dir", "--cache-dir"] {
        for folder in ["models;old", "a$b", "a[b"] {
            project.build(&[flag, folder]).exits(2).says(flag).says(folder);
        }
    }
    assert_eq!(project.read("models/keep"), "precious");
    assert_eq!(entries(&project.path("")), before);
}

#[test]
fn results_may_not_go_where_a_build_would_delete_them() {
    let project = Project::with_source();
    project.build(&["--out", "target/sd/legs/x/stage"]).exits(2).says("pass --out");
    project.write("target/sd/legs/x/stage/earlier.zip", "");
    project.build(&["--out", "source/../target/sd/legs/x/new"]).exits(2).says("pass --out");
    project.build(&["--cache-dir", "source"]).exits(2).says("pass --cache-dir");
}

#[cfg(unix)]
#[test]
fn the_path_behind_a_link_is_checked_too() {
    let project = Project::with_source();
    project.write("models;old/keep", "");
    std::os::unix::fs::symlink("models;old", project.path("link")).unwrap();
    project.build(&["--work-dir", "link/work"]).exits(2).says("models;old");
}

#[cfg(unix)]
#[test]
fn a_link_that_a_build_left_in_its_source_is_not_followed() {
    let project = Project::with_source();
    project.write("models/keep", "precious");
    let copy = project.path(&format!("target/sd/legs/{}/src", crate::harness::fixture::host_leg()));
    std::fs::create_dir_all(&copy).unwrap();
    std::os::unix::fs::symlink(project.path("models"), copy.join("models")).unwrap();
    project.build(&[]).exits(0);
    assert_eq!(project.read("models/keep"), "precious");
}

#[cfg(target_os = "linux")]
#[test]
fn every_character_that_is_not_refused_gives_the_same_zip() {
    let project = Project::with_source();
    project.build(&["--work-dir", "a !#%&'()+,-.=@^_`{}~\u{e9}\u{6a21}"]).exits(0);
    assert!(std::fs::read(project.asset()).unwrap() == project.clean_asset(&[]));
}
