//! The tool as a Windows program, under Wine. `.ci/wine` provides its surroundings, and runs these tests.
//!
//! Wherever the host must not matter, the Linux program's answer is the expected one.

use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use wait_timeout::ChildExt;
use xtask::host::{digest, files};

use crate::fake_github::FakeGitHub;
use crate::fake_github::wire::Server;
use crate::harness::cuda_site::serve_cuda;
use crate::harness::fixture::{TAG, listing};
use crate::harness::mirror::Mirror;
use crate::harness::today::Today;
use crate::harness::{Project, Run};

const LEG: &str = "windows-x64-cpu";
const BUILD: [&str; 5] = ["build-leg", "--source", "source", "--tag", TAG];

/// The Windows program, in the folder and with the variables that the Linux program would get.
fn windows(project: &Project, arguments: &[&str]) -> Command {
    let linux = project.command(arguments);
    let folder = linux.get_current_dir().unwrap();
    assert!(!folder.to_str().unwrap().is_ascii(), "TMPDIR must have a letter outside ASCII");
    let mut command = Command::new("wine");
    command.arg(env::var_os("WINDOWS_XTASK").expect("run .ci/wine"));
    command.args(arguments).current_dir(folder);
    for (name, value) in linux.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

fn run(project: &Project, arguments: &[&str]) -> Run {
    Run::of(&mut windows(project, arguments))
}

/// As Notepad saves a file, and as git on Windows checks one out.
fn convert_to_crlf(project: &Project, folder: &str) {
    for file in listing(&project.path(folder)) {
        let file = format!("{folder}/{file}");
        project.write(&file, project.read(&file).replace('\n', "\r\n"));
    }
}

/// The tiny project with one leg, in CRLF files.
fn tiny_project() -> Project {
    let project = Project::with_source();
    project.keep_legs(&[LEG]);
    // CMake's trial programs would need Microsoft's resource compiler.
    project.add_to_leg(LEG, "defines = { CMAKE_TRY_COMPILE_TARGET_TYPE = 'STATIC_LIBRARY' }");
    convert_to_crlf(&project, ".");
    project
}

/// Serves the repositories in `github/`. To fetch from a folder, git would need a shell.
fn serve_repositories(project: &Project) -> Server {
    let base = format!("--base-path={}", project.path("github").display());
    Server::start(move |stream| {
        let mut git = Command::new("git");
        git.args(["daemon", "--inetd", "--export-all", &base]);
        git.stdin(OwnedFd::from(stream.try_clone()?)).stdout(OwnedFd::from(stream));
        git.status().map(drop)
    })
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn the_shipped_configuration_with_crlf_has_the_plans_that_it_has_on_linux() {
    let project = Project::shipped();
    let plans = project.run(&["plan", "--tag", TAG]).exits(0).stdout;
    convert_to_crlf(&project, ".");
    run(&project, &["check"]).exits(0);
    assert_eq!(run(&project, &["plan", "--tag", TAG]).exits(0).stdout, plans);
    project.append("targets.toml", "mistake\r\n");
    run(&project, &["check"]).exits(2).says("mistake");
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn a_repository_a_checkout_and_an_archive_give_the_source_that_they_give_on_linux() {
    let today = Today::new();
    let project = &today.project;
    today.sd.commit("docs/Zoë's notes.md", "text\n");
    let fork = today.check_out();
    let server = serve_repositories(project);
    let source = |spec: &str| {
        let mut command = windows(project, &["source", "--json", "--work-dir", "w", "--source"]);
        command.env("GITHUB_SERVER_URL", server.url().replace("http", "git"));
        Run::of(command.arg(spec)).exits(0)
    };
    let on_linux = |spec: &str| {
        let mut command =
            project.command(&["source", "--json", "--out", "linux", "--source", spec]);
        Run::of(command.env("GITHUB_SERVER_URL", project.path("github"))).exits(0).json()
    };
    let expected = on_linux("mirror");
    let check = |spec| {
        let prepared = source(spec).never_says("local only").never_says("was changed").json();
        assert_eq!(prepared["sha256"], expected["sha256"], "{spec}");
    };
    // These runs share their cache, and so must wait for each other's locks.
    thread::scope(|scope| {
        scope.spawn(|| check("mirror"));
        check("mirror");
    });
    check(expected["path"].as_str().unwrap());
    let expected = on_linux("fork");
    assert_eq!(source("fork").never_says("local only").json()["sha256"], expected["sha256"]);

    for folder in [".", "ggml"] {
        fork.git(&["-C", folder, "config", "core.autocrlf", "true"]);
        fork.git(&["-C", folder, "read-tree", "--empty"]);
        fork.git(&["-C", folder, "reset", "--quiet", "--hard"]);
    }
    source("fork").says("git changed the line endings of").says("applied 0003-cudnn-attention");

    symlink("LICENSE", today.sd.folder.join("COPYING")).unwrap();
    today.sd.commit_all();
    source("mirror").says("local only").says("the link COPYING");
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn a_leg_is_built_gated_and_published() {
    let (project, github) = (tiny_project(), FakeGitHub::start());
    let release = |line: &str| {
        Run::of(github.connect(&mut windows(&project, &Vec::from_iter(line.split(' ')))))
    };
    release("doctor").exits(1).says("MSVC 14.44").says("without: Python with pip\n");
    let source = release(&format!("source --source source --tag {TAG} --json")).exits(0).json();
    let archive = source["path"].as_str().unwrap();
    let plan = "--plan dist\\sd-plan.json";
    release(&format!("preflight --try token --repo me/sd {plan}")).exits(0);
    release(&format!("build-leg {LEG} --release --source {archive} {plan}")).exits(0);
    let name = files::name(&project.asset());
    release(&format!("gate dist\\{name} --run")).exits(0);
    // The tiny program starts, and cannot compute.
    release(&format!("probe dist\\{name}")).exits(1).says("no readable picture").says(TAG);
    release(&format!("upload {LEG} dist --repo me/sd {plan}")).exits(0);
    release(&format!("assemble dist --repo me/sd {plan}")).exits(0);
    release("publish dist --repo me/sd").exits(0);
    release("verify --repo me/sd").exits(0);
    let published = github.state().releases[0].clone();
    let uploaded = published.assets.iter().find(|asset| asset.name == name).unwrap();
    assert!(published.published_at.is_some());
    assert!(uploaded.content == Some(fs::read(project.asset()).unwrap()));

    let bundle = project.unpacked();
    Run::of(Command::new("wine").arg(bundle.join("sd-cli.exe"))).exits(0).says(TAG);
    let folder = format!("unpacked/{}", files::name(&bundle));
    project.run(&["pack", &folder, "--out", "linux.zip"]).exits(0);
    run(&project, &["pack", &folder, "--out", "windows.zip"]).exits(0);
    let packed = |name| fs::read(project.path(name)).unwrap();
    assert!(packed("windows.zip") == packed("linux.zip"));
    files::remove(&bundle.join("ggml-base.dll")).unwrap();
    run(&project, &["gate", &folder]).exits(1).says("ggml-base.dll");
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn the_compiler_cache_gives_the_same_zip_warm_and_from_a_shard_and_sees_a_changed_header() {
    let (project, site) = (tiny_project(), Mirror::start());
    let name = "ccache-4.99-windows-x86_64";
    let program = fs::read(env::var_os("WINDOWS_CCACHE").unwrap()).unwrap();
    project.write(&format!("{name}/ccache.exe"), program);
    project.run(&["pack", name, "--out", "ccache.zip"]).exits(0);
    let zip = fs::read(project.path("ccache.zip")).unwrap();
    let pin = format!("[tools.ccache]\nversion = '4.99'\nsha256 = ['{}']\n", digest::sha256(&zip));
    project.append("targets.toml", &pin);
    site.add(&format!("ccache/ccache/releases/download/v4.99/{name}.zip"), zip);
    let build = |arguments: &[&str]| {
        let mut command = windows(&project, &[&BUILD, arguments].concat());
        Run::of(command.env("GITHUB_SERVER_URL", site.url())).exits(0)
    };

    build(&["--release"]).says("compiler cache: ").never_says("(100%)");
    let cold = fs::read(project.asset()).unwrap();
    build(&["--shard", "1/1", "--objects", "objects"]);
    for arguments in [&[][..], &["--work-dir", "finish", "--objects", "objects"]] {
        build(arguments).says("hits (100%)");
        assert!(fs::read(project.asset()).unwrap() == cold, "{arguments:?}");
    }
    project.append("source/include/stable-diffusion.h", "#error on purpose\r\n");
    run(&project, &BUILD).exits(1).says("on purpose");
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn a_failed_compile_is_quoted_and_a_folder_is_known_by_any_spelling() {
    let project = tiny_project();
    let build = |arguments: &[&str]| run(&project, &[&BUILD, arguments].concat());
    project.append("source/ggml/base.c", "#error on purpose\r\n");
    let verbatim = format!(r"\\?\Z:{}", project.path("work").display()).replace('/', r"\");
    build(&["--work-dir", &verbatim]).exits(1).says("base.c(2").says("on purpose");
    assert!(project.assets().is_empty());
    build(&["--work-dir", "work", "--out", r"WORK\Legs\dist"]).exits(2).says("pass --out");
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn a_toolchain_is_resumed_laid_together_and_then_cached() {
    let (project, site) = (Project::new(), Mirror::start());
    site.serve_toolchain(&project, "cuda12");
    serve_cuda(&site, "12.8.1", None);
    site.site().cut_once.push("libcublas/windows-x86_64/libcublas.zip".to_owned());
    let install = || run(&project, &["toolchain", "windows-x64-cuda12"]).exits(0);
    let root = install().stdout.trim().trim_start_matches("Z:").replace('\\', "/");
    assert_eq!(project.read(&format!("{root}/bin/libcublas.dll")), "libcublas");
    assert!(site.site().requests.iter().any(|(_, offset)| *offset > 0));
    site.site().files.clear();
    install();
}

#[test]
#[ignore = "needs Wine; .ci/wine runs this test"]
fn a_build_that_is_interrupted_or_killed_leaves_nothing_running() {
    let project = tiny_project();
    // This step of the build keeps a file growing, for some minutes.
    let script = "foreach(i RANGE 2000)\nfile(APPEND ../../../../pulse .)\n\
                  execute_process(COMMAND ${CMAKE_COMMAND} -E sleep 0.1)\nendforeach()\n";
    project.write("source/pulse.cmake", script);
    let step = "add_custom_target(pulse ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/pulse.cmake)\n\
                add_dependencies(ggml-base pulse)\n";
    project.append("source/CMakeLists.txt", step);
    let pulse = || fs::metadata(project.path("pulse")).map_or(0, |file| file.len());

    // Wine turns SIGINT into Ctrl-C, for that one process.
    for (signal, code) in [("-INT", Some(130)), ("-KILL", None)] {
        let before = pulse();
        let mut tool = windows(&project, &BUILD).stdout(Stdio::null()).spawn().unwrap();
        let started = Instant::now();
        while pulse() == before {
            assert!(tool.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 300);
            thread::sleep(Duration::from_millis(100));
        }
        Run::of(Command::new("kill").args([signal, &tool.id().to_string()])).exits(0);
        let status = tool.wait_timeout(Duration::from_secs(30)).unwrap().unwrap();
        assert_eq!(status.code(), code);
        thread::sleep(Duration::from_secs(2));
        let at_end = pulse();
        thread::sleep(Duration::from_secs(5));
        assert_eq!(pulse(), at_end, "the build outlived {signal}");
    }
}
