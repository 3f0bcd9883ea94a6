//! What is inside Tensile's files, on a staged bundle of the stand-in TheRock.

use serde_json::json;
use xtask::audit::gate::Rule;
use xtask::model::Os;

use super::gpu_code::{compressed, hip_objects, section_of};
use crate::therock::{TheRock, catalogue, zlib};
use crate::workbench::*;

const LEG: &str = "linux-x64-rocm --gfx gfx1030,gfx1150,gfx1200";
const FOLDER: &str = "bundle/lib/rocblas/library";
const CATALOGUE: &str = "TensileLibrary_lazy_gfx1030.dat";
const PART: &str = "TensileLibrary_Type_HH_gfx1030";
const FALLBACK: &str = "TensileLibrary_Type_SS_fallback";
const HELPERS: &str = "Kernels.so-000-gfx1030.hsaco";

fn code_object(bench: &Workbench, gfx: &str) -> Vec<u8> {
    bench.write("k.cl", "kernel void k(global int *p) { *p = 1; }");
    let flags = "--target=amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc";
    bench.tool(&format!("clang {flags} -mcpu={gfx} -o k.hsaco k.cl"));
    bench.bytes("k.hsaco")
}

fn offload_bundle(bench: &Workbench, gfx: &str) -> Vec<u8> {
    hip_objects(bench, ELF, &[gfx]);
    section_of(bench, "hip0.o", ".hip_fatbin")
}

/// The gfx1030 catalogue names a part of its own and a fallback that all targets share.
fn bundle_with_parts() -> Workbench {
    let therock = TheRock::serve(Os::Linux);
    therock.build().exits(0);
    let bench = therock.bench;
    std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
    bench.remove("bundle/sd-bundle.json");
    let list = rmp_serde::to_vec(&json!({ "solutions": [{ "name": "Cijk" }] })).unwrap();
    let code = code_object(&bench, "gfx1030");
    let put = |name: &str, bytes: &[u8]| bench.write(&format!("{FOLDER}/{name}"), bytes);
    put(CATALOGUE, &catalogue(&[PART, FALLBACK]));
    put(&format!("{PART}.dat"), &list);
    put(&format!("{FALLBACK}.dat.zlib"), &zlib(&list));
    for name in [&format!("{PART}.co"), &format!("{FALLBACK}_gfx1030-xnack-.hsaco"), HELPERS] {
        put(name, &code);
    }
    bench
}

/// The verdict while that file has other contents, or is absent.
fn with(bench: &Workbench, name: &str, contents: Option<&[u8]>) -> Verdict {
    let path = format!("{FOLDER}/{name}");
    bench.rename(&path, "sound");
    contents.iter().for_each(|bytes| bench.write(&path, bytes));
    let verdict = bench.gate(LEG);
    bench.write(&path, bench.bytes("sound"));
    bench.remove("sound");
    verdict
}

#[test]
fn catalogues_parse_and_their_parts_are_there() {
    let bench = &bundle_with_parts();
    bench.gate(LEG).passes_clean();
    for name in [CATALOGUE, &format!("{PART}.dat"), &format!("{FALLBACK}.dat.zlib")] {
        let sound = bench.bytes(&format!("{FOLDER}/{name}"));
        for bytes in [&sound[..sound.len() - 1], b"", b"version https://git-lfs"] {
            with(bench, name, Some(bytes))
                .fails(Rule::KernelData, &format!("{name}: is a damaged"));
        }
    }
    with(bench, CATALOGUE, Some(&catalogue(&["TensileLibrary_Type_HH_gfx1010", FALLBACK])))
        .fails(Rule::KernelData, "is for gfx1010, not gfx1030");
    with(bench, &format!("{PART}.dat"), None).fails(Rule::KernelData, &format!("{PART}.dat;"));
    with(bench, &format!("{PART}.co"), None).fails(Rule::KernelData, &format!("hsaco of {PART}"));
    with(bench, &format!("{FALLBACK}_gfx1030-xnack-.hsaco"), None)
        .fails(Rule::KernelData, FALLBACK);
    with(bench, HELPERS, None).fails(Rule::KernelData, "Kernels.so-000-gfx1030");
}

#[test]
fn code_objects_are_whole_and_for_their_gpu() {
    let bench = &bundle_with_parts();
    let forms = |gfx| {
        let plain = offload_bundle(bench, gfx);
        [code_object(bench, gfx), compressed(&plain, 2, false), compressed(&plain, 3, true), plain]
    };
    let name = &format!("{PART}.co");
    for (right, wrong) in forms("gfx1030").iter().zip(forms("gfx1010")) {
        with(bench, name, Some(right)).passes_clean();
        with(bench, name, Some(&wrong)).fails(Rule::KernelData, "code for gfx1010, not gfx1030");
        with(bench, name, Some(&right[..right.len() / 2])).fails(Rule::KernelData, "damaged code");
    }
    with(bench, HELPERS, Some(b"")).fails(Rule::KernelData, "it is empty");
    with(bench, name, Some(&[0; 4096])).fails(Rule::KernelData, "no ELF file");
}
