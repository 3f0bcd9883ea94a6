//! A Windows leg, cross-compiled with MinGW.

use crate::harness::Project;
use crate::harness::fixture::listing;

#[test]
fn the_compilers_runtime_is_bundled_with_its_licence() {
    let project = Project::with_source();
    project.append(
        "source/examples/main.cpp",
        "#include <string>\nstd::string needs_the_runtime(99, 'x');",
    );
    project
        .build(&["windows-x64-cpu"])
        .exits(0)
        .says("cross-compiled with MinGW")
        .never_says("no licence text");
    let files = listing(&project.unpacked());
    for file in [
        "sd-cli.exe",
        "ggml-cpu-x64.dll",
        "libstdc++-6.dll",
        "libgcc_s_seh-1.dll",
        "libwinpthread-1.dll",
    ] {
        assert!(files.contains(&file.to_owned()), "{file} is not in {files:?}");
    }
}
