//! Other projects and other names, by configuration alone.

use std::fs;

use xtask::host::{files, unpack};

use crate::harness::fixture::{TAG, host_leg};
use crate::harness::repository::Upstream;
use crate::harness::{Project, entries};

fn configure(project: &Project, keys: &str) {
    project.append("targets.toml", &format!("\n[project]\n{keys}\n"));
}

#[test]
fn a_project_that_is_not_built_in_is_released_as_a_tarball() {
    let project = Project::with_source();
    project.keep_legs(&[&host_leg()]);
    project.edit("source/CMakeLists.txt", "sd-cli sd-server", "speak");
    configure(
        &project,
        "name = 'speak.cpp'\nprograms = ['speak']\nrelease_tag = 'v{version}'\n\
         asset = 'speak-{tag}-{label}'\ndefines = { SDCPP_BUILD_VERSION = '{tag}' }\n\
         archive = { linux = 'tar.gz', macos = 'tar.gz', windows = 'tar.gz' }\n\
         smoke_tests = [{ arguments = ['--version'], prints = 'version {tag}' }]",
    );
    project.build(&[]).exits(0);
    let asset = entries(&project.path("dist")).remove(0);
    assert!(
        files::name(&asset).starts_with(&format!("speak-{TAG}-"))
            && files::name(&asset).ends_with(".tar.gz")
    );
    project.run(&["assemble", "dist"]).exits(0);
    assert!(project.read("dist/release-notes.md").starts_with("Prebuilt speak.cpp"));

    // With no record and no configuration, the gate finds the program and its plugins by itself.
    let elsewhere = Project::empty();
    unpack::archive(&asset, &elsewhere.path("")).unwrap();
    let folder = entries(&elsewhere.path("")).remove(0);
    fs::remove_file(folder.join("sd-bundle.json")).unwrap();
    let gate = || elsewhere.run(&["gate", folder.to_str().unwrap(), "--run"]);
    gate().exits(0).never_says("sd-cli");
    let mut files = entries(&folder).into_iter();
    if let Some(base) = files.find(|path| files::name(path).contains("ggml-base")) {
        fs::remove_file(base).unwrap();
        gate().exits(1).says("ggml-base");
    } else {
        assert_eq!(host_leg(), "macos-arm64-metal", "only that leg links ggml in");
    }

    project.edit("targets.toml", "'version {tag}'", "'edition {tag}'");
    project.build(&[]).exits(1).says("not with `edition trial-1`");
}

#[test]
fn without_studio_upstreams_and_lemonades_names_can_be_written() {
    let project = Project::new();
    project.add_to_leg(
        "linux-x64-cuda13",
        "asset = 'sd-master-{hash}-ubuntu-cuda-sm_89-x64'\narchive = 'tar.xz'",
    );
    project.run(&["check"]).exits(2).says("Studio");
    configure(&project, "studio = false\nasset = 'sd-master-{hash}-bin-{label}'");
    project.run(&["check"]).exits(0);
    let plan = project.run(&["plan", "--tag", "master-957-90e86d1"]).exits(0);
    plan.says("sd-master-90e86d1-bin-Linux-Ubuntu-22.04-x86_64-vulkan.zip")
        .says("sd-master-90e86d1-ubuntu-cuda-sm_89-x64.tar.xz");
}

#[cfg(target_os = "linux")]
#[test]
fn the_programs_share_the_library_unless_a_define_gives_each_a_copy() {
    let project = Project::with_source();
    project.add_to_leg(&host_leg(), "strings = ['code']\narchive = 'tar.xz'");
    project.append("targets.toml", "[strings.code]\ntext = 'sd_list_devices'\nin = 'programs'\npresent = true\nreason = 'lost'\n");
    let has_library = || {
        project.build(&[]).exits(0).never_says("warning");
        xtask::host::files::remove(&project.path("out")).unwrap();
        unpack::archive(&entries(&project.path("dist"))[0], &project.path("out")).unwrap();
        entries(&project.path("out"))[0].join("libstable-diffusion.so").is_file()
    };
    assert!(has_library());
    project.edit(
        "targets.toml",
        "present = true\nreason = 'lost'",
        "present = false\nreason = 'lost'",
    );
    project.build(&[]).exits(1).says("libstable-diffusion.so: contains").never_says("sd-cli:");

    project.edit(
        "targets.toml",
        "present = false\nreason = 'lost'",
        "present = true\nreason = 'lost'",
    );
    project.add_to_leg(&host_leg(), "defines.SD_BUILD_SHARED_LIBS = false");
    assert!(!has_library());
}

#[test]
fn an_unchanged_release_may_keep_its_tag() {
    let Upstream { project, sd, .. } = Upstream::new();
    configure(&project, "release_tag = 'b{number}'\nplain_tag = true");
    let tag = || {
        let mut command = project.command(&["source", "--source", "trial", "--json"]);
        crate::harness::Run::of(command.env("GITHUB_SERVER_URL", project.path("github")))
            .exits(0)
            .json()["tag"]
            .clone()
    };
    sd.git(&["tag", "b77"]);
    assert_eq!(tag(), "b77");
    let head = sd.commit("later", "");
    assert_eq!(tag(), format!("b77-u{}", &head[..7]));
}

#[test]
fn a_project_that_cannot_work_is_refused() {
    let cases = [
        ("name = 'lama.cpp'", "did you mean `llama.cpp`?"),
        ("programms = []", "did you mean `programs`?"),
        ("asset = 'sd-{tga}-{label}'", "no placeholder {tga}"),
        ("asset = 'sd/{label}'", "must give a file name"),
        ("asset = 'sd-{tag}'", "are both named"),
        ("release_tag = 'latest'", "{number} or {version}"),
    ];
    for (keys, remedy) in cases {
        let project = Project::new();
        configure(&project, keys);
        project.run(&["list"]).exits(2).says("targets.toml:").says(remedy);
    }
}
