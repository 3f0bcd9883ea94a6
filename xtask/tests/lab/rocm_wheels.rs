//! Which of the stand-in TheRock's wheels are installed, and who vouches for them.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use xtask::host::digest;
use xtask::model::Os;

use super::therock::TheRock;
use crate::harness::Run;
use crate::harness::fixture::{PATH, listing};

const LEG: &str = "linux-x64-rocm";
const CORE: &str = "rocm_sdk_core-7.14.0-py3-none-linux_x86_64.whl";

fn install(therock: &TheRock, more: &[&str]) -> Run {
    Run::of(therock.bench.command(&["toolchain", LEG]).args(more).env("PATH", &*PATH))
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
fn one_sdk_serves_shards_and_every_list_of_targets() {
    let therock = TheRock::serve(Os::Linux);
    therock.build_with(&[LEG, "--shard", "1of2", "--objects", "objects"]).exits(0);
    let mut downloads = therock.take_downloads();
    downloads.sort();
    assert_eq!(downloads, ["rocm", "rocm_sdk_core", "rocm_sdk_devel", "rocm_sdk_libraries"]);

    let root = install(&therock, &["--gfx", "gfx1030"]).exits(0).stdout;
    assert_eq!(therock.take_downloads(), ["rocm_sdk_device_gfx1030"]);
    assert_eq!(install(&therock, &["--gfx", "gfx1030,gfx1200"]).exits(0).stdout, root);
    assert_eq!(therock.take_downloads(), ["rocm_sdk_device_gfx1200"]);
    let hip = PathBuf::from(root.trim()).join("lib/libamdhip64.so.7");
    assert!(hip.symlink_metadata().unwrap().nlink() > 1);

    // The folder that `toolchain` prints is a whole SDK.
    therock.build_with(&[LEG, "--gfx", "gfx1200", "--sdk", root.trim()]).exits(0);

    therock.bench.add_to_leg(LEG, "extras = ['.kpack/fft_*']");
    therock.build_with(&[LEG, "--gfx", "gfx1030"]).exits(0);
    let files = listing(&therock.bench.unpacked());
    assert!(files.iter().any(|file| file.ends_with("fft_lib_gfx1030.kpack")), "{files:?}");
    assert!(!files.iter().any(|file| file.contains("gfx1200")), "{files:?}");
}

#[test]
fn a_bad_download_is_not_kept_and_a_damaged_install_heals() {
    let therock = TheRock::serve(Os::Linux);
    therock.mirror.add(CORE, "Service unavailable");
    install(&therock, &[]).exits(1).says("cannot unpack");
    therock.offer("rocm-sdk-core");
    let root = PathBuf::from(install(&therock, &[]).exits(0).says("not verified").stdout.trim());

    for file in ["lib/librocblas.so.5", ".kpack/blas_lib_gfx1030.kpack"].map(|it| root.join(it)) {
        let sound = std::fs::read(&file).unwrap();
        std::fs::write(&file, "cut short").unwrap();
        install(&therock, &[]).exits(0).says("is missing or changed");
        assert!(std::fs::read(&file).unwrap() == sound);
    }
}

#[test]
fn sha256_pins_the_core_wheel() {
    let therock = TheRock::serve(Os::Linux);
    let (right, wrong) = (digest::sha256(&therock.mirror.site().files[CORE]), "0".repeat(64));
    let pin = format!("sha256.linux = '{wrong}', backend = 'rocm'");
    therock.bench.edit("targets.toml", "backend = 'rocm'", &pin);
    install(&therock, &[]).exits(1).says(CORE).says("was expected");
    therock.bench.edit("targets.toml", &wrong, &right);
    install(&therock, &[]).exits(0);
}

#[test]
fn a_release_refuses_wheels_that_nobody_vouched_for_until_they_are_locked() {
    let therock = TheRock::serve(Os::Linux);
    let (bench, sha256) = (&therock.bench, digest::sha256(&therock.mirror.site().files[CORE]));
    bench.keep_legs(&[LEG]);
    therock.mirror.add("rocm-sdk-core/", format!("<a href='../{CORE}#sha256={sha256}'>"));
    let vouchers = || {
        let downloads = therock.receipt().downloads;
        assert!(downloads.iter().any(|it| it.file.url.ends_with(CORE) && it.file.sha256 == sha256));
        Vec::from_iter(downloads.into_iter().map(|it| it.vouched_by.unwrap_or_default()))
    };
    let unvouched = "nobody vouched for the SHA-256 of rocm-7";
    therock.build_with(&[LEG, "--release"]).exits(2).says(unvouched).never_says("installing rocm");
    therock.build().exits(0).says(&format!("local only: {unvouched}"));
    bench.run(&["assemble", "dist"]).exits(1).says(unvouched);
    // The wheels are in the cache now, and still nobody vouches for them.
    therock.build_with(&[LEG, "--release"]).exits(2).says(unvouched).never_says("Compiling");
    assert_eq!(vouchers(), ["", "vendor", "", "", "", "", ""]);

    bench.run(&["lock"]).exits(0);
    therock.build_with(&[LEG, "--release"]).exits(0).never_says("nobody vouched");
    assert_eq!(vouchers(), ["targets.lock"; 7]);
    bench.run(&["assemble", "dist"]).exits(0);
    assert!(bench.read("dist/sd-prebuilt-manifest.json").contains(&sha256));
}

#[test]
fn lock_refuses_a_mistyped_version_and_an_error_page() {
    let therock = TheRock::serve(Os::Linux);
    let bench = &therock.bench;
    bench.keep_legs(&[LEG]);
    bench.edit("targets.toml", "'7.14.0'", "'7.41.0'");
    bench.run(&["lock"]).exits(1).says("offers no rocm 7.41.0").says("but it has 7.14.0");
    assert!(therock.take_downloads().is_empty());

    bench.edit("targets.toml", "'7.41.0'", "'7.14.0'");
    therock.mirror.add(CORE, "Service unavailable");
    bench.run(&["lock"]).exits(1).says("no archive");
    assert!(!bench.path("targets.lock").exists());
}

#[test]
fn python_3_9_is_refused_before_anything_is_fetched() {
    let therock = TheRock::serve(Os::Linux);
    therock.bench.write_script("old/python3", "echo Python 3.9.25");
    let path = format!("{}:{}", therock.bench.path("old").display(), PATH.display());
    for command in ["doctor", "toolchain"] {
        Run::of(therock.bench.command(&[command, LEG]).env("PATH", &path))
            .exits(1)
            .says("is Python 3.9.25; put Python 3.10 or later first on PATH");
    }
    assert!(therock.mirror.site().requests.is_empty());
}
