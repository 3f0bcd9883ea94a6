//! Submodules are fetched, trimmed or skipped as configured, and none is left empty unnoticed.

use super::unpacked;
use crate::harness::fixture::listing;
use crate::harness::repository::Repository;
use crate::harness::today::Today;

#[test]
fn only_the_kept_paths_of_cutlass_are_in_the_archive() {
    let today = Today::new();
    let prepared = today.source(&[]).exits(0).never_says("warning:").json();
    let cutlass = unpacked(&today.project, &prepared).join("thirdparty/cutlass");
    assert_eq!(listing(&cutlass), ["LICENSE.txt", "include/cute/tensor.hpp"]);

    today.project.edit("targets.toml", "\"LICENSE.txt\"]", "\"LICENCE.txt\"]");
    today.source(&[]).exits(2).says("thirdparty/cutlass has no `LICENCE.txt` to keep");
}

#[test]
fn an_unknown_submodule_stops_the_run_even_inside_another() {
    let today = Today::new();
    let kernels = Repository::init(&today.project.path("github/leejet/kernels"));
    today.ggml.stage_submodule("kernels", &kernels.commit("new.c", "new"));
    let modules = "[submodule \"k\"]\npath = kernels\nurl = ../kernels\n";
    today.add_submodule("ggml", "leejet/ggml", &today.ggml.commit(".gitmodules", modules));
    today.source(&[]).exits(2).says("does not know the submodule ggml/kernels");

    today.project.edit("targets.toml", "[submodules]", "[submodules]\n'ggml/kernels' = 'fetch'");
    assert!(unpacked(&today.project, &today.prepared()).join("ggml/kernels/new.c").is_file());
}

#[test]
fn a_first_release_configuration_fetches_ggml_and_names_what_it_leaves_out() {
    let today = Today::new();
    today.project.use_first_release();
    today.project.edit(
        "targets.toml",
        "upstream = \"leejet/stable-diffusion.cpp\"",
        "min_age_hours = 0",
    );
    let run = today.source(&[]).exits(0).says("does not know the submodule thirdparty/cutlass");
    let run = run.says("nothing applies the patches in the source's scripts/unsloth/ggml-patches/");
    assert_eq!(run.json()["left_out"][0], "the submodule thirdparty/cutlass is left out");
    assert!(unpacked(&today.project, &run.json()).join("ggml/base.c").is_file());
}
