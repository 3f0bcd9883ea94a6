//! A failed, interrupted or doubled run leaves nothing that looks finished, and loses nothing.

use std::process::Stdio;

use xtask::formats::Receipt;

use crate::harness::fixture::host_leg;
use crate::harness::{Project, entries};

fn log(project: &Project) -> String {
    project.read(&format!("target/sd/legs/{}/build.log", host_leg()))
}

#[test]
fn a_compile_error_is_shown_and_a_rerun_compiles_only_what_changed() {
    let project = Project::with_source();
    project.build(&[]).exits(0);
    let asset = project.asset();

    project.append("source/examples/main.cpp", "int broken = undeclared_name;");
    project.build(&[]).exits(1).says("undeclared_name").says("full log: ");
    assert!(project.assets().is_empty());
    for kept in [Receipt::path_beside(&asset), asset] {
        assert!(!kept.exists() && kept.with_added_extension("previous").is_file(), "{kept:?}");
    }

    project.edit("source/examples/main.cpp", "undeclared_name", "1");
    let rerun = project.build(&[]).exits(0);
    assert!(log(&project).contains("main.cpp.o"));
    if which::which("ccache").is_ok() {
        let compiled = project.read(&format!("target/sd/legs/{}/ccache.log", host_leg()));
        // Both programs, and the version, which names the tree.
        assert!(compiled.lines().filter(|line| *line == "cache_miss").count() <= 3, "{rerun:?}");
    } else {
        rerun.says("every run compiles everything");
        assert!(log(&project).contains("base.c.o"));
    }
    assert_eq!(entries(&project.path("dist")).len(), 2);
}

#[test]
fn a_program_that_does_not_start_is_not_delivered() {
    let project = Project::with_source();
    project.edit("source/examples/main.cpp", "< 0;", "< 0 ? 0 : 127;");
    project.build(&[]).exits(1).says("error[run] sd-cli");
    assert!(project.assets().is_empty());
}

#[test]
fn runs_at_once_take_turns() {
    let project = Project::with_source();
    let start = |tag| {
        let mut command = project.command(&["build-leg", "--source", "source", "--tag", tag]);
        command
            .env("PATH", &*crate::harness::fixture::PATH)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for child in ["one", "two", "two"].map(start) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(project.assets().len(), 2);
    // The gate compares the tag in the record with the one that the program prints.
    for asset in project.assets() {
        project.run(&["gate", "--run", asset.to_str().unwrap()]).exits(0);
    }
}

#[test]
fn a_wrong_call_stops_before_anything_is_fetched() {
    let project = Project::with_source();
    let foreign = if cfg!(target_os = "macos") { "linux-x64-cpu" } else { "macos-x64-cpu" };
    project.build(&[foreign]).exits(2).says("`plan` shows what it would run");
    project.build(&["--gfx", "gfx1100"]).exits(2).says("no per-GPU code");
    project.build(&["linux-x64-rocm", "--gfx", "GFX1100", "--release"]).exits(2).says("local-only");
    project.build(&["--shard", "9/8", "--objects", "objects"]).exits(2).says("INDEX/COUNT");
    assert!(!project.path("target").exists());
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_compilers_too() {
    use std::time::Duration;

    let project = Project::with_source();
    project
        .write_script("source/hang.sh", "echo $$ > pid.part && mv pid.part pid && exec sleep 600");
    let hang = "add_custom_target(hang sh ${CMAKE_SOURCE_DIR}/hang.sh VERBATIM)\nadd_dependencies(sd-cli hang)";
    project.append("source/CMakeLists.txt", hang);
    let mut child = project.build_command(&[]).stderr(Stdio::null()).spawn().unwrap();
    let pid_file = format!("target/sd/legs/{}/build/pid", host_leg());
    while !project.path(&pid_file).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    // SAFETY: `kill` takes no pointers, and both processes are this test's own.
    let signal = |pid: i32, signal| unsafe { libc::kill(pid, signal) } == 0;
    assert!(signal(child.id().cast_signed(), libc::SIGINT));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    // An ended process can be signalled until the system has reaped it.
    let compiler = project.read(&pid_file).trim().parse().unwrap();
    let is_gone = |_| {
        std::thread::sleep(Duration::from_millis(50));
        !signal(compiler, 0)
    };
    assert!((0..400).any(is_gone));
    assert!(project.assets().is_empty());
}

#[cfg(unix)]
#[test]
fn a_rerun_waits_for_a_compiler_that_outlived_a_killed_run() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let project = Project::with_source();
    let (held, release) = (project.path("held"), project.path("release"));
    let wait = format!(
        "touch '{}'; until [ -e '{}' ]; do sleep 0.1; done",
        held.display(),
        release.display()
    );
    project.write_script("slow", &wait);
    let step = format!(
        "add_custom_command(TARGET sd-cli PRE_LINK COMMAND \"{}\")",
        project.path("slow").display()
    );
    project.append("source/CMakeLists.txt", &step);
    let mut killed = project.build_command(&[]).stderr(Stdio::null()).spawn().unwrap();
    while !held.exists() {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    killed.kill().and_then(|()| killed.wait()).unwrap();

    let mut rerun =
        project.build_command(&[]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(rerun.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first =
        lines.find(|line| line.contains("waiting for another run") || line.contains("Configuring"));
    project.write("release", "");
    lines.for_each(drop);
    assert!(rerun.wait().unwrap().success() && first.unwrap().contains("waiting"));
}
