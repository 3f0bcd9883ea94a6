//! The CUDA leg with the real nvcc and cudart, on the tiny project.

use std::path::PathBuf;

use super::workbench::Workbench;
use crate::harness::Project;
use crate::harness::fixture::listing;

pub fn toolkit() -> PathBuf {
    which::which("nvcc").unwrap().canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned()
}

#[test]
fn cudart_ships_beside_the_programs_and_a_narrowed_build_is_never_released() {
    let bench = Workbench(Project::with_source());
    bench.write("targets.toml", bench.read("targets.toml").replace("runtime = \"host\"\n", ""));
    let sdk = toolkit();
    let arguments = ["linux-x64-cuda13", "--gfx", "89;120", "--sdk", sdk.to_str().unwrap()];
    bench
        .build(&arguments)
        .exits(0)
        .says("local only: built for sm_89, sm_120")
        .says("an installed CUDA");
    assert!(listing(&bench.unpacked()).contains(&"libcudart.so.13".to_owned()));
    bench.run(&["assemble", "dist"]).exits(1).says("local-only");
    bench
        .run(&["gate", bench.asset().to_str().unwrap(), "--leg", "linux-x64-cuda13"])
        .exits(1)
        .says("no code for sm_75");

    bench.remove("target/sd/legs");
    bench.build(&arguments).exits(0).says("hits (100%)");
}
