//! A build downloads nothing by itself.

use crate::harness::{DEAD_END, Project};

#[test]
fn a_download_is_refused_and_named_even_if_the_source_would_go_on_without_it() {
    let https = DEAD_END.replace("http", "https");
    let attempts = [
        (format!("file(DOWNLOAD {DEAD_END}/a.h a.h STATUS ignored)"), "127.0.0.1:9/a.h"),
        (
            format!(
                "include(FetchContent)\nFetchContent_Declare(a URL {https}/a.zip)\n\
                 FetchContent_MakeAvailable(a)"
            ),
            "127.0.0.1:9",
        ),
        (
            format!(
                "add_custom_command(TARGET sd-cli PRE_LINK COMMAND git clone {DEAD_END}/a.git)"
            ),
            "127.0.0.1:9/a.git",
        ),
    ];
    for (code, address) in attempts {
        let project = Project::with_source();
        project.append("source/CMakeLists.txt", &code);
        project
            .build(&[])
            .exits(1)
            .says("tried to download from")
            .says(address)
            .says("[downloads]");
    }
}

#[test]
fn a_pinned_download_is_not_fetched_for_a_source_without_its_option() {
    let project = Project::with_source();
    let entry = format!(
        "[downloads.extra]\nurl = '{DEAD_END}/a.zip'\nsha256 = '{:064}'\nversion = '1'\n\
         option = 'GGML_EXTRA'\ndefine = 'GGML_EXTRA_DIR'\n",
        0
    );
    project.append("targets.toml", &entry);
    project.add_to_leg(&crate::harness::fixture::host_leg(), "downloads = ['extra']");
    project.append(
        "source/CMakeLists.txt",
        "# option(GGML_EXTRA \"\" OFF)\noption(GGML_EXTRA_FAST \"\")",
    );
    project.build(&[]).exits(0).says("has no option GGML_EXTRA");
}
