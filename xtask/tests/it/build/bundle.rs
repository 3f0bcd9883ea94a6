//! What a successful build leaves.

use std::fs;
use std::process::Command;

use xtask::formats::Receipt;
use xtask::host::{digest, files};
use xtask::model::Os;

use crate::harness::fixture::{TAG, listing};
use crate::harness::{Project, Run};

#[test]
fn the_zip_runs_shows_its_tag_and_accounts_for_itself() {
    let project = Project::with_source();
    let source = listing(&project.path("source"));
    let run = project.build(&[]).exits(0);
    assert_eq!(listing(&project.path("source")), source);

    let (asset, folder) = (project.asset(), project.unpacked());
    assert_eq!(files::name(&asset), format!("{}.zip", files::name(&folder)));
    for program in ["sd-cli", "sd-server"] {
        Run::of(&mut Command::new(folder.join(Os::HOST.executable(program)))).exits(0).says(TAG);
    }
    let provenance = fs::read_to_string(folder.join("UNSLOTH_BUILD.txt")).unwrap();
    assert!(provenance.starts_with(&format!("Compiled by the Unsloth team.\ntag: {TAG}\nlabel: ")));
    assert!(folder.join("LICENSE").is_file());

    let receipt: Receipt = files::read_json(&Receipt::path_beside(&asset)).unwrap();
    assert_eq!(receipt.sha256, digest::sha256_file(&asset).unwrap());
    run.says(&receipt.sha256).says("packed");
    for file in receipt.bundle.components.iter().flat_map(|component| &component.files) {
        assert_eq!(digest::sha256_file(&folder.join(&file.path)).unwrap(), file.sha256);
    }
}

#[test]
fn in_actions_steps_are_folded_and_summarised() {
    let project = Project::with_source();
    let variables = [("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary")];
    Run::of(project.build_command(&[]).envs(variables))
        .exits(0)
        .says("::group::Staging, packing and gating\n::endgroup::");
    assert!(project.read("summary").contains("| asset | size | sha256 | time |"));
    project.build(&["--quiet"]).exits(0).never_says("Gating");
    project.build(&["--verbose"]).exits(0).says("Build files have been written");
}

#[cfg(unix)]
#[test]
fn two_folders_and_a_strange_environment_give_the_same_bytes() {
    let (first, second) = (Project::with_source(), Project::with_source());
    first.build(&[]).exits(0);
    let stray = [("CFLAGS", "-no-such-flag"), ("LDFLAGS", "-lnccl"), ("SOURCE_DATE_EPOCH", "1")];
    Run::of(second.build_command(&["--work-dir", "a/deeper one"]).envs(stray)).exits(0);
    assert!(fs::read(first.asset()).unwrap() == fs::read(second.asset()).unwrap());
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod on_linux {
    use super::*;

    fn libraries(project: &Project) -> Vec<String> {
        listing(&project.unpacked()).into_iter().filter(|file| file.starts_with("lib")).collect()
    }

    #[test]
    fn under_another_legs_name_a_bundles_record_does_not_excuse_it() {
        let project = Project::with_source();
        project.build(&[]).exits(0);
        let gate = |name: &str| {
            fs::copy(project.asset(), project.path(name)).unwrap();
            project.run(&["gate", name])
        };
        gate("faster-than-rocm.zip").exits(0);
        gate("sd-x-bin-Linux-Ubuntu-24.04-x86_64-vulkan.zip").exits(1).says("no vulkan backend");
        gate("sd-x-bin-Linux-x86_64-rocm-1.0.zip").exits(1).says("no rocm backend");
        gate("sd-x-bin-Linux-aarch64.zip").exits(1);
        gate("sd-x-bin-win-x64.zip").exits(1);
    }

    #[test]
    fn plugins_ship_under_the_names_that_are_loaded() {
        let project = Project::with_source();
        project.build(&[]).exits(0).says("backends are plugins");
        let expected = [
            "libggml-base.so.0",
            "libggml-cpu-haswell.so",
            "libggml-cpu-x64.so",
            "libggml.so.0",
            "libstable-diffusion.so",
        ];
        assert_eq!(libraries(&project), expected);
    }

    #[test]
    fn a_ninja_that_is_too_old_is_replaced_for_nested_projects_too() {
        let project = Project::with_source();
        project.write_script("old/ninja", "echo 1.5.0; exit 1");
        project.append(
            "source/CMakeLists.txt",
            "execute_process(COMMAND ninja --version COMMAND_ERROR_IS_FATAL ANY)",
        );
        let path = format!(
            "{}:{}",
            project.path("old").display(),
            crate::harness::fixture::PATH.display()
        );
        Run::of(project.build_command(&[]).env("PATH", path)).exits(0).says("installing ninja");
    }

    #[test]
    fn only_a_maintainer_decides_to_release_without_plugins() {
        let project = Project::with_source();
        project.append("source/src/stable-diffusion.cpp", "/* ggml_backend_cpu_init() */");
        project.build(&["--release"]).exits(0).says("backends are plugins");

        // Only the CPU backend has this function, so no program can call it in a plugin.
        project.append("source/ggml/backend.c", "int ggml_backend_cpu_init(void) { return 1; }");
        let call =
            "extern \"C\" int ggml_backend_cpu_init(void);\nint cpu = ggml_backend_cpu_init();";
        project.append("source/src/stable-diffusion.cpp", &format!("\n{call}"));
        project.build(&["--release"]).exits(1).says("set linked = true");
        project.build(&[]).exits(0).says("local only: the backends are linked in");

        project.add_to_leg("linux-x64-cpu", "linked = true");
        project.build(&["--release"]).exits(0).never_says("backends are plugins");
        assert_eq!(libraries(&project), ["libstable-diffusion.so"]);
        let cache = project.read("target/sd/legs/linux-x64-cpu/build/CMakeCache.txt");
        assert!(cache.contains("GGML_AVX2:BOOL=ON"));
    }

    #[test]
    fn a_link_that_the_build_makes_cannot_bring_in_an_outside_file() {
        let project = Project::with_source();

        let link = format!(
            "${{CMAKE_COMMAND}} -E create_symlink \"{}\" $<TARGET_FILE:sd-server>",
            project.path("private/secret").display()
        );
        project.append(
            "source/CMakeLists.txt",
            &format!("add_custom_command(TARGET sd-server POST_BUILD COMMAND {link})"),
        );
        files::copy(std::path::Path::new("/bin/sh"), &project.path("private/secret")).unwrap();
        project.build(&[]).exits(1).says("outside the build and the SDK");
    }

    #[test]
    fn a_compiler_runtime_that_gets_linked_is_bundled() {
        let project = Project::with_source();
        project.append(
            "source/CMakeLists.txt",
            "target_link_libraries(sd-cli PRIVATE -Wl,--no-as-needed gomp)",
        );
        project.build(&[]).exits(0);
        assert!(libraries(&project).contains(&"libgomp.so.1".to_owned()));
    }

    #[test]
    fn a_newer_machine_makes_a_local_only_bundle_unless_it_is_for_release() {
        let project = Project::with_source();
        project.edit("targets.toml", "glibc = \"99\"", "glibc = \"2.2\"");
        project.build(&[]).exits(0).says("local only: needs a newer system");
        assert!(
            fs::read_to_string(project.unpacked().join("UNSLOTH_BUILD.txt"))
                .unwrap()
                .contains("local_only:")
        );
        project.build(&["--release"]).exits(1).says("error[floor]");
    }
}
