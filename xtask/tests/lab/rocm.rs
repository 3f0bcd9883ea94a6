//! The ROCm legs from the stand-in TheRock's wheels to a gated zip.

use std::collections::BTreeSet;
use std::process::Command;

use xtask::audit::gate::Rule;
use xtask::host::files;
use xtask::model::{Os, Severity};

use super::therock::{TARGETS, TheRock};
use crate::harness::Run;
use crate::harness::fixture::{PATH, listing};

/// The bundle's files, less ours, MinGW's and the licences: the libraries, and then their data.
fn vendor_files(therock: &TheRock) -> (Vec<String>, Vec<String>) {
    const OTHERS: [&str; 9] = [
        "sd-",
        "stable-",
        "ggml",
        "LICENSE",
        "licenses/",
        "UNSLOTH",
        "libgcc",
        "libstdc++",
        "pthread",
    ];
    let files = BTreeSet::from_iter(listing(&therock.bench.unpacked())).into_iter();
    let files = files.filter(|file| !OTHERS.iter().any(|it| file.contains(it)));
    files.partition(|file| !file.contains("gfx"))
}

/// What the device wheels hold for the BLAS libraries.
fn blas_data(therock: &TheRock) -> Vec<String> {
    let folder = |gfx| therock.bench.path(&format!("rocm-sdk-device-{gfx}/_rocm_sdk_libraries"));
    let files = BTreeSet::from_iter(TARGETS.iter().flat_map(|gfx| listing(&folder(gfx))));
    files.into_iter().filter(|file| file.contains("blas")).collect()
}

#[test]
fn linux_gets_the_closure_and_the_data_and_beats_a_system_rocm() {
    let therock = TheRock::serve(Os::Linux);
    therock.bench.write("licenses/zlib/LICENSE", "supplied by the maintainer");
    therock.build().exits(0).says("feature: AMD GPUs under WSL").never_says("no licence text");
    let (libraries, data) = vendor_files(&therock);
    let expected = "LLVM.so.23.0git amd_comgr.so.3 amdhip64.so.7 clang-cpp.so.23.0git hipblas.so.3 \
        hipblaslt.so.1 hsa-runtime64.so.1 rocblas.so.5 rocdxg.so rocm_kpack.so.0 \
        rocm_sysdeps_bz2.so rocm_sysdeps_drm.so.2 rocm_sysdeps_drm_amdgpu.so.1 \
        rocm_sysdeps_elf.so.1 rocm_sysdeps_liblzma.so.5 rocm_sysdeps_numa.so.1 rocm_sysdeps_z.so.1 \
        rocm_sysdeps_zstd.so.1 rocprofiler-register.so.0 rocroller.so.1 rocsolver.so.0 roctx64.so.4";
    assert_eq!(libraries, Vec::from_iter(expected.split(' ').map(|it| format!("lib/lib{it}"))));
    assert_eq!(data, blas_data(&therock));

    let (bench, bundle) = (&therock.bench, therock.bench.unpacked());
    let original = "rocm-sdk-libraries/_rocm_sdk_libraries/lib/librocblas.so.5";
    assert!(std::fs::read(bundle.join("lib/librocblas.so.5")).unwrap() == bench.bytes(original));
    assert!(bundle.join("licenses/rocblas/LICENSE.md").is_file());
    for (path, words) in [
        ("numactl/LGPL-2.1-only.txt", "GNU LESSER GENERAL PUBLIC LICENSE"),
        ("numactl/NOTICE.txt", "third-party/sysdeps"),
        ("elfutils/GPL-2.0-or-later.txt", "GNU GENERAL PUBLIC LICENSE"),
        ("llvm/LLVM-exception.txt", "LLVM Exceptions"),
        ("zlib/LICENSE", "supplied by the maintainer"),
    ] {
        assert!(files::read_text(&bundle.join("licenses").join(path)).unwrap().contains(words));
    }
    assert!(!bundle.join("licenses/zlib/Zlib.txt").exists());
    bench.library("system/libamdhip64.so.7", "", "");
    let mut ldd = Command::new("ldd");
    ldd.arg(bundle.join("libggml-hip.so")).env("LD_LIBRARY_PATH", bench.path("system"));
    Run::of(&mut ldd).exits(0).says("/lib/libamdhip64.so.7").never_says("/system/");

    let folder = "target/sd/legs/linux-x64-rocm";
    assert!(bench.read(&format!("{folder}/build.log")).contains("Building HIP object"));
    let cache = bench.read(&format!("{folder}/build/CMakeCache.txt"));
    assert!(cache.contains("_rocm_sdk_devel/lib/cmake/hipblas\n"));

    // rocSPARSE does not ship, but its kernels do.
    let components = therock.receipt().bundle.components.into_iter();
    let owners = components.filter(|it| it.files.iter().any(|file| file.path.ends_with(".kpack")));
    assert_eq!(Vec::from_iter(owners.map(|it| it.name)), ["rocblas", "rocsolver", "rocsparse"]);
    assert!(bundle.join("licenses/rocsparse/LICENSE.md").is_file());

    let mut record = therock.receipt().bundle;
    let numactl = record.components.iter_mut().find(|it| it.name == "numactl").unwrap();
    numactl.licence_files.clear();
    files::remove(&bundle.join("licenses/numactl")).unwrap();
    files::write_json(&bundle.join("sd-bundle.json"), &record).unwrap();
    bench.run(&["gate", bundle.to_str().unwrap()]).exits(1).says("numactl, which has no licence");
}

#[test]
fn rocm_10_keeps_the_rpath_and_ships_no_kernels_of_rocsolver() {
    let therock = TheRock::of_version(Os::Linux, "10.1.0");
    let bench = &therock.bench;
    therock.build().exits(0).never_says("no licence text");
    let (libraries, data) = vendor_files(&therock);
    assert!(libraries.contains(&"lib/librocsolver.so.0".to_owned()));
    assert!(
        bench
            .path("rocm-sdk-device-gfx1200/_rocm_sdk_libraries/.kpack/solver_lib_gfx1200.kpack")
            .is_file()
    );
    assert_eq!(data, blas_data(&therock));

    bench.edit("cmake-presets/backends.json", " --no-default-config", "");
    therock.build().exits(1).says("libggml-hip.so: has a DT_RUNPATH");
}

#[test]
fn a_release_says_when_wsl_is_no_longer_served() {
    let therock = TheRock::serve(Os::Linux);
    let bench = &therock.bench;
    bench.keep_legs(&["linux-x64-rocm"]);
    bench.remove("rocm-sdk-core/_rocm_sdk_core/lib/librocdxg.so.1");
    therock.offer("rocm-sdk-core");
    therock.offer("rocm-sdk-devel");
    bench.run(&["lock"]).exits(0);
    therock.build().exits(0).never_says("feature: AMD GPUs under WSL");
    bench.run(&["assemble", "dist"]).exits(0);
    assert!(bench.read("dist/release-notes.md").contains("does not serve AMD GPUs under WSL"));
}

#[test]
fn windows_gets_its_dlls_beside_the_programs_and_below_the_kpacks() {
    let therock = TheRock::serve(Os::Windows);
    therock.build().exits(0).says("not checked: running it");
    let (libraries, data) = vendor_files(&therock);
    let expected = "amd_comgr amdhip64_7 hipblas libhipblaslt rocblas rocm_kpack rocsolver";
    assert_eq!(libraries, Vec::from_iter(expected.split(' ').map(|it| format!("bin/{it}.dll"))));
    assert_eq!(data, blas_data(&therock));
    let components = therock.receipt().bundle.components;
    let hip = components.iter().find(|component| component.name == "hip").unwrap();
    assert!(hip.licence.as_ref().unwrap().ends_with("AND LicenseRef-AMD-EULA"));
    let notice = files::read_text(&therock.bench.unpacked().join("licenses/hip/NOTICE.txt"));
    assert!(notice.unwrap().contains("End User License Agreement"));
    assert!(therock.bench.unpacked().join("bin/sd-cli.exe").is_file());
}

#[test]
fn on_windows_hip_ships_even_if_the_host_supplies_the_rest() {
    let therock = TheRock::serve(Os::Windows);
    let bench = &therock.bench;
    bench.add_to_leg("windows-x64-rocm", "runtime = 'host'");
    therock.build().exits(0);
    let (libraries, data) = vendor_files(&therock);
    assert_eq!(libraries, ["bin/amd_comgr.dll", "bin/amdhip64_7.dll", "bin/rocm_kpack.dll"]);
    assert!(data.is_empty() && !therock.take_downloads().iter().any(|it| it.contains("device")));
    assert_eq!(therock.receipt().bundle.host_supplies, ["hipblas.dll"]);

    for library in libraries {
        files::remove(&bench.path("bundle")).unwrap();
        std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
        bench.remove(&format!("bundle/{library}"));
        bench.gate("windows-x64-rocm").has(Severity::Error, Rule::Resolve, &library[4..]);
    }
}

#[test]
fn each_supported_release_builds_both_products() {
    const KERNELS_FILE: &str = r#"extern "C" const char* file() { return "ggml-cuda.cu"; }"#;
    const CALLS_BACKEND: &str = r#"extern "C" { const char* file(); int ggml_hip();
                                   int start() { return *file() + ggml_hip(); } }"#;
    for (os, version, own_file) in [
        (Os::Windows, "7.13.0", "bin/amd_comgr0713.dll"),
        (Os::Windows, "7.14.1", "bin/amd_comgr.dll"),
        (Os::Windows, "10.1.0", "bin/origami.dll"),
        (Os::Linux, "10.1.0", "lib/liborigami.so.1"),
    ] {
        let therock = TheRock::of_version(os, version);
        for leg in [therock.leg(), therock.leg() + "-library"] {
            therock.build_with(&[&leg]).exits(0);
            assert!(files::name(&therock.bench.asset()).contains(version));
            let (libraries, data) = vendor_files(&therock);
            assert!(libraries.iter().any(|it| it == own_file), "{leg} {version}: {libraries:?}");
            assert_eq!(data, blas_data(&therock));
            let import_library = therock.bench.unpacked().join("bin/libstable-diffusion.dll.a");
            assert_eq!(import_library.exists(), leg == "windows-x64-rocm-library");
            therock.bench.remove("dist");
            // The library links the backend in, which keeps only what is called.
            therock.bench.append("source/ggml/kernel.cu", KERNELS_FILE);
            therock.bench.append("source/src/stable-diffusion.cpp", CALLS_BACKEND);
        }
    }
}

#[test]
fn the_longest_windows_path_fits_into_studios_folder() {
    let therock = TheRock::serve(Os::Windows);
    let (bench, tag) = (&therock.bench, "master-813-bfbef5b-u0665242");
    let mut command =
        bench.command(&["build-leg", &therock.leg(), "--source", "source", "--tag", tag]);
    Run::of(command.env("PATH", &*PATH)).exits(0).says("the top folder is sd-rocm-");
    let longest = listing(&bench.unpacked()).iter().map(String::len).max().unwrap();
    let stem = bench.asset().file_stem().unwrap().to_str().unwrap().to_owned();
    assert_eq!(stem.len() + 1 + longest, 197);
    assert_eq!(files::name(&bench.unpacked()).len() + 1 + longest, 159);

    let gate = |length| {
        let folder = "n".repeat(length);
        std::fs::rename(bench.unpacked(), bench.path(&folder)).unwrap();
        bench.judge(&format!("gate {folder} --leg windows-x64-rocm"))
    };
    assert!(gate(56).findings.iter().all(|finding| finding.rule != Rule::Archive));
    gate(57).fails(Rule::Archive, "a user whose name is longer than 19");
    gate(76).fails(Rule::Archive, "for every user");
}

#[test]
fn a_device_wheel_whose_catalogue_is_missing_fails_the_gate() {
    let (therock, package) = (TheRock::serve(Os::Linux), "rocm-sdk-device-gfx1030");
    let old = "lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat";
    therock.bench.remove(&format!("{package}/_rocm_sdk_libraries/{old}"));
    let list = format!("{package}/_rocm_sdk_libraries/.devel_links/gfx1030.json");
    therock.bench.edit(&list, old, ".kpack/blas_lib_gfx1030.kpack");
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
    therock.bench.add_to_leg("linux-x64-rocm", "runtime = 'host'\nextras = ['lib/librocfft.so.*']");
    therock.build().exits(0).says("the host must supply");
    assert_eq!(vendor_files(&therock), (vec!["lib/librocfft.so.0".to_owned()], vec![]));
    assert_eq!(therock.receipt().bundle.host_supplies, ["libamdhip64.so.7", "libhipblas.so.3"]);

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
    bench.run(&["lock"]).exits(0);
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
