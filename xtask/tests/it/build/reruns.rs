//! A rerun gives what a clean build would, whatever changed in between.

use crate::harness::Run;
use crate::harness::fixture::{PATH, host_leg};
use crate::harness::{Project, entries};

#[cfg(unix)]
#[test]
fn a_compiler_that_changes_behind_its_name_compiles_everything_again() {
    let project = Project::with_source();
    project.embed_word("");
    // As with Xcode's, the shim itself stays the same.
    project.use_shims(r#"exec "$(dirname "$0")/selected" $real "$@""#);
    for word in ["old", "new"] {
        project.write_script("shim/selected", &format!(r#"exec "$@" '-DWORD="{word}"'"#));
        project.build(&[]).exits(0);
        assert!(project.program_has(&format!("word={word}")));
    }
}

#[test]
fn a_new_header_that_hides_another_is_compiled() {
    let project = Project::with_source();
    project.embed_word("#include \"word.h\"");
    for folder in ["include", "src"] {
        project.write(&format!("source/{folder}/word.h"), format!("#define WORD \"{folder}\"\n"));
        project.build(&[]).exits(0);
        assert!(project.program_has(&format!("word={folder}")));
    }
}

#[test]
fn a_header_that_is_no_longer_generated_is_not_found() {
    let project = Project::with_source();
    project.embed_word("#include \"word.h\"");
    let generate = "file(WRITE ${CMAKE_BINARY_DIR}/word.h \"#define WORD \\\"made\\\"\\n\")\n";
    let search = "target_include_directories(stable-diffusion PRIVATE ${CMAKE_BINARY_DIR})\n";
    project.append("source/CMakeLists.txt", &format!("{generate}{search}"));
    project.build(&[]).exits(0);
    project.edit("source/CMakeLists.txt", generate, "");
    project.build(&[]).exits(1).says("word.h");
}

#[cfg(target_os = "linux")]
#[test]
fn a_users_flags_apply_and_the_zip_is_still_the_same_in_any_folder() {
    let project = Project::with_source();
    project.embed_word("#define QUOTE(x) #x\n#define TEXT(x) QUOTE(x)\n#define WORD TEXT(OWN)");
    project.add_to_leg(&host_leg(), "defines = { CMAKE_CXX_FLAGS = '-DOWN=mine' }");
    project.build(&[]).exits(0);
    assert!(project.program_has("../src/src/stable-diffusion.cpp word=mine"));
    assert!(std::fs::read(project.asset()).unwrap() == project.clean_asset(&[]));
}

#[test]
fn our_own_output_does_not_become_part_of_the_source() {
    let project = Project::with_source();
    // Only the receipt of an asset is ours.
    project.write("source/src/version.receipt.json", "{}");
    let archive = |name: &str| {
        let [work, out] = ["work", "out"].map(|kind| format!("source/{kind}-{name}"));
        let call = ["source", "--json", "--source", "source", "--work-dir", &work, "--out", &out];
        project.run(&call).exits(0).json()["sha256"].clone()
    };
    let before = archive("first");
    for name in ["a", "b"] {
        let [work, out] = ["work", "out"].map(|kind| format!("source/{kind}-{name}"));
        let call = ["build-leg", "--source", "source", "--work-dir", &work, "--out", &out];
        Run::of(project.command(&call).env("PATH", &*PATH)).exits(0);
    }
    assert_eq!(archive("last"), before);

    let files = [
        "a.tar.xz a.tar.xz.receipt.json a.tar.xz.probe.json",
        "b.zip.failure.json",
        "sd-assembled.json sd-built.sha256 SHA256SUMS release-notes.md",
    ];
    for names in files {
        names.split(' ').for_each(|name| project.write(&format!("source/results/{name}"), "{}"));
        assert_eq!(archive("last"), before, "{names}");
    }
    project.write("source/src/sd-built.sha256", "the user's");
    assert_ne!(archive("last"), before);
}

#[test]
fn what_a_killed_run_half_wrote_is_removed() {
    let project = Project::with_source();
    let stage = format!("target/sd/legs/{}/stage/ungated1/a.zip", host_leg());
    let halves = ["dist/a.zip.1.sd-part", &stage, "target/sd/cache/sources/trees/1/tree/a.c"];
    project.write("target/sd/cache/sources/trees/1.lease", "");
    project.write("dist/film.part", "the user's");
    halves.iter().for_each(|half| project.write(half, "half"));
    project.build(&[]).exits(0);
    halves.iter().for_each(|half| assert!(!project.path(half).exists(), "{half}"));
    assert_eq!(entries(&project.path("dist")).len(), 3);
}
