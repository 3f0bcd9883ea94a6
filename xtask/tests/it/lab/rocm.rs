//! The ROCm legs from wheels to a gated zip, with real pip and the stand-in TheRock.

use std::process::Command;

use xtask::host::files;
use xtask::leg::Os;
use xtask::record::Receipt;

use super::therock::TheRock;
use crate::harness::Run;
use crate::harness::fixture::listing;

/// The bundle's files, less ours and the licences.
fn vendor_files(therock: &TheRock) -> Vec<String> {
    let is_ours = |file: &String| {
        ["sd-", "ggml", "LICENSE", "licenses/", "UNSLOTH"].iter().any(|it| file.contains(it))
    };
    listing(&therock.bench.unpacked()).into_iter().filter(|file| !is_ours(file)).collect()
}

const KPACKS: [&str; 3] = [
    ".kpack/blas_lib_gfx1030.kpack",
    ".kpack/blas_lib_gfx1150.kpack",
    ".kpack/blas_lib_gfx1200.kpack",
];

#[test]
fn linux_gets_the_closure_and_the_data_and_beats_a_system_rocm() {
    let therock = TheRock::serve(Os::Linux);
    therock.bench.write("licenses/zlib/LICENSE", "supplied by the maintainer");
    therock.build().exits(0).says("rocdxg, which has no licence text").never_says("zlib, which");
    let libraries = [
        "lib/hipblaslt/library/gfx1150/TensileLibrary_lazy_gfx1150.dat.zlib",
        "lib/hipblaslt/library/gfx1200/TensileLibrary_lazy_gfx1200.dat.zlib",
        "lib/libamd_comgr.so.3",
        "lib/libamdhip64.so.7",
        "lib/libhipblas.so.3",
        "lib/libhipblaslt.so.1",
        "lib/libhsa-runtime64.so.1",
        "lib/librocblas.so.5",
        "lib/librocdxg.so",
        "lib/librocm_sysdeps_z.so.1",
        "lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat",
        "lib/rocblas/library/TensileLibrary_lazy_gfx1200.dat",
        "lib/rocblas/library/gfx1150/TensileLibrary_lazy_gfx1150.dat",
    ];
    assert_eq!(vendor_files(&therock), [&KPACKS[..], &libraries].concat());

    let (bench, bundle) = (&therock.bench, therock.bench.unpacked());
    let original = "rocm-sdk-libraries/_rocm_sdk_libraries/lib/librocblas.so.5";
    assert!(std::fs::read(bundle.join("lib/librocblas.so.5")).unwrap() == bench.bytes(original));
    assert!(bundle.join("licenses/rocblas/LICENSE.md").is_file());
    bench.library("system/libamdhip64.so.7", "", "");
    let mut ldd = Command::new("ldd");
    ldd.arg(bundle.join("libggml-hip.so")).env("LD_LIBRARY_PATH", bench.path("system"));
    Run::of(&mut ldd).exits(0).says("/lib/libamdhip64.so.7").never_says("/system/");
}

#[test]
fn windows_gets_its_dlls_beside_the_programs_and_below_the_kpacks() {
    let therock = TheRock::serve(Os::Windows);
    therock.bench.add_to_leg("windows-x64-rocm", "unused_hipblaslt = false");
    therock.build().exits(0).says("not checked: running it");
    let libraries = [
        "bin/amd_comgr.dll",
        "bin/amdhip64_7.dll",
        "bin/hipblas.dll",
        "bin/hipblaslt/library/gfx1200/TensileLibrary_lazy_gfx1200.dat.zlib",
        "bin/libhipblaslt.dll",
        "bin/rocblas/library/TensileLibrary_lazy_gfx1030.dat",
        "bin/rocblas/library/TensileLibrary_lazy_gfx1200.dat",
        "bin/rocblas/library/gfx1150/TensileLibrary_lazy_gfx1150.dat",
        "bin/rocblas.dll",
    ];
    let mut files = vendor_files(&therock);
    files.retain(|file| {
        !["libgcc", "libstdc++", "libwinpthread"].iter().any(|mingw| file.contains(mingw))
    });
    assert_eq!(files, [&KPACKS[..], &libraries].concat());
    assert!(therock.bench.unpacked().join("bin/sd-cli.exe").is_file());
}

#[test]
fn a_device_wheel_that_is_withheld_or_incomplete_stops_the_build() {
    for os in [Os::Linux, Os::Windows] {
        let (therock, package) = (TheRock::serve(os), "rocm-sdk-device-gfx1150");
        therock.mirror.site().files.remove(&format!("{package}/"));
        therock.build().exits(1).says(&format!("offers no {package}"));
        assert!(!therock.mirror.site().requests.iter().any(|(path, _)| path.ends_with(".whl")));

        therock.bench.remove(&format!("{package}/_rocm_sdk_libraries/.kpack"));
        therock.offer(package);
        therock.build().exits(1).says("the gfx1150 device wheel did not bring .kpack/");
        assert!(therock.bench.assets().is_empty());
    }
}

#[test]
fn a_device_wheel_whose_catalogue_is_missing_fails_the_gate() {
    let (therock, package) = (TheRock::serve(Os::Linux), "rocm-sdk-device-gfx1030");
    let old = "lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat";
    therock.bench.remove(&format!("{package}/_rocm_sdk_libraries/{old}"));
    let list = format!("{package}/_rocm_sdk_libraries/.devel_links/gfx1030.json");
    therock.bench.edit(&list, old, KPACKS[0]);
    therock.offer(package);
    therock
        .build()
        .exits(1)
        .says("failed the gate")
        .says("finds no TensileLibrary_lazy_gfx1030.dat");
}

#[test]
fn a_host_runtime_is_left_out_and_recorded_and_an_extra_must_match() {
    let therock = TheRock::serve(Os::Linux);
    therock.bench.add_to_leg("linux-x64-rocm", "runtime = 'host'\nextras = ['lib/librocfft.so*']");
    therock.build().exits(0).says("the host must supply");
    assert_eq!(vendor_files(&therock), ["lib/librocfft.so.0"]);
    let receipt: Receipt = files::read_json(&Receipt::path_beside(&therock.bench.asset())).unwrap();
    assert_eq!(receipt.bundle.host_supplies, ["libamdhip64.so.7", "libhipblas.so.3"]);

    therock.bench.edit("targets.toml", "librocfft", "librocrand");
    therock.build().exits(1).says("matches nothing");
}

#[test]
fn the_int8_warning_reaches_the_manifest_and_the_notes() {
    let therock = TheRock::serve(Os::Linux);
    let bench = &therock.bench;
    bench.keep_legs(&["linux-x64-rocm"]);
    bench.append(
        "source/ggml/backend.c",
        "char text[] = \"INT8 tensorwise matmul is only implemented for CUDA\";",
    );
    therock.build().exits(0);
    bench.run(&["assemble", "dist"]).exits(0);
    let manifest: serde_json::Value =
        files::read_json(&bench.path("dist/sd-prebuilt-manifest.json")).unwrap();
    assert!(
        manifest["assets"][0]["cpu_fallbacks"][0]
            .as_str()
            .unwrap()
            .starts_with("INT8 and FP8 models")
    );
    let notes = bench.read("dist/release-notes.md");
    assert!(
        notes.contains("## Known CPU fallbacks") && notes.contains("| gfx1200 | RX 9060 |"),
        "{notes}"
    );
}

#[test]
fn a_bad_download_of_a_wheel_without_a_hash_is_not_kept() {
    let therock = TheRock::serve(Os::Linux);
    let mut site = therock.mirror.site();
    for (_, page) in site.files.iter_mut().filter(|(path, _)| path.ends_with('/')) {
        *page = String::from_utf8_lossy(page).replace("#sha256=", "#").into_bytes();
    }
    let wheel =
        site.files.keys().find(|it| it.contains("core") && it.ends_with(".whl")).unwrap().clone();
    let good = site.files.insert(wheel.clone(), b"Service unavailable".to_vec()).unwrap();
    drop(site);
    therock.build().exits(1);
    therock.mirror.add(&wheel, good);
    therock.build().exits(0).says("not verified");
}
