//! Profiles: CUDA with the real nvcc and nvprune, and ROCm from the stand-in TheRock to a release.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use xtask::formats::MANIFEST_FILE;
use xtask::host::{files, unpack};
use xtask::model::Os;

use super::cuda::toolkit;
use super::therock::TheRock;
use super::workbench::Workbench;
use crate::fake_github::FakeGitHub;
use crate::harness::fixture::listing;
use crate::harness::{Project, Run, entries};

fn unpacked(project: &Project, asset: &str) -> PathBuf {
    let folder = project.path(&format!("unpacked-{asset}"));
    unpack::archive(&project.path(&format!("dist/{asset}")), &folder).unwrap();
    entries(&folder).pop().unwrap()
}

/// What cuobjdump finds in a file, such as `sm_90.cubin sm_90.ptx`.
fn code_in(file: PathBuf) -> String {
    let run = Run::of(Command::new("cuobjdump").args(["--list-elf", "--list-ptx"]).arg(file));
    let names = run.stdout.lines().filter_map(|line| Some(&line[line.rfind("sm_")?..]));
    Vec::from_iter(std::collections::BTreeSet::from_iter(names)).join(" ")
}

#[test]
fn cuda_is_pruned_and_keeps_ptx_only_where_no_dropped_card_could_run_it() {
    let bench = Workbench(Project::with_source());
    bench.bring_source_up_to_date();
    bench.add_to_leg(
        "linux-x64-cuda13",
        "profiles = { old = ['sm_75'], new = ['sm_90', 'sm_120'] }",
    );
    let sdk = toolkit();
    let arguments = ["linux-x64-cuda13", "--gfx", "75,90,120", "--sdk", sdk.to_str().unwrap()];
    bench.build(&arguments).exits(0);
    let (old, new) = ("sd-trial-1-linux-x64-old.tar.gz", "sd-trial-1-linux-x64-new.tar.gz");
    let folders = [bench.unpacked(), unpacked(&bench, old), unpacked(&bench, new)];
    for file in ["libggml-cuda.so", "libstable-diffusion.so"] {
        let expected = [
            "sm_120.cubin sm_75.cubin sm_90.cubin sm_90.ptx",
            "sm_75.cubin",
            "sm_120.cubin sm_90.cubin sm_90.ptx",
        ];
        assert_eq!(folders.clone().map(|folder| code_in(folder.join(file))), expected);
    }

    let [whole, profile, _] = &folders;
    files::copy(&whole.join("libggml-cuda.so"), &profile.join("libggml-cuda.so")).unwrap();
    bench.run(&["gate", profile.to_str().unwrap()]).exits(1).says("runs on sm_90, sm_120, which");

    // The objects are whole again, and a profile for another card is not held against this one.
    let before = code_in(whole.join("libstable-diffusion.so"));
    bench.build(&arguments).exits(0).never_says("afresh");
    assert_eq!(code_in(bench.unpacked().join("libstable-diffusion.so")), before);
    bench.write_script("bin/nvidia-smi", "echo 'NVIDIA H100, 9.0'");
    let mut probe = bench.command(&["probe", &format!("dist/{old}"), "--record"]);
    Run::of(probe.env("PATH", bench.path("bin"))).exits(0).says("is not for NVIDIA H100");
}

#[test]
fn rocm_profiles_are_released_and_a_lost_one_comes_back() {
    let (therock, github) = (TheRock::serve(Os::Linux), FakeGitHub::start());
    let (bench, leg) = (&therock.bench, therock.leg());
    bench.keep_legs(&[&leg]);
    bench.add_to_leg(&leg, "profiles = { rdna2 = ['gfx103?'], newer = ['gfx1200'] }");
    bench.run(&["lock"]).exits(0);
    therock.build().exits(0);
    let (small, other) = ("sd-trial-1-linux-x64-rdna2.tar.gz", "sd-trial-1-linux-x64-newer.tar.gz");
    let (whole, profile) = (bench.unpacked(), unpacked(bench, small));
    let mut expected = listing(&whole);
    expected.retain(|file| !file.contains("gfx1150") && !file.contains("gfx1200"));
    let is_code = |file: &String| file.contains(".so") || file.contains("gfx");
    assert!(
        expected
            .iter()
            .filter(|it| is_code(it))
            .eq(listing(&profile).iter().filter(|it| is_code(it)))
    );
    for file in expected.iter().filter(|it| is_code(it)) {
        assert!(
            std::fs::read(whole.join(file)).unwrap() == std::fs::read(profile.join(file)).unwrap()
        );
    }
    // Packing the unpacked profile gives the same bytes.
    bench.run(&["pack", profile.to_str().unwrap(), "--out", "again.tar.gz"]).exits(0);
    let bytes = |name: &str| std::fs::read(bench.path(name)).unwrap();
    assert!(bytes("again.tar.gz") == bytes(&format!("dist/{small}")));
    let foreign = listing(&whole).into_iter().find(|it| it.ends_with("gfx1200.kpack")).unwrap();
    files::copy(&whole.join(&foreign), &profile.join(&foreign)).unwrap();
    bench.run(&["gate", profile.to_str().unwrap()]).exits(1).says("the profile does not serve");
    bench.run(&["gate", &format!("dist/{small}"), "--leg", &leg]).exits(0);

    github.state().allows_additions = true;
    let run = |arguments: &[&str]| {
        Run::of(github.connect(bench.command(arguments).args(["--repo", "me/sd"]))).exits(0)
    };
    std::fs::rename(bench.path(&format!("dist/{other}")), bench.path(other)).unwrap();
    run(&["assemble", "dist"]).says("lacks linux-x64-rocm (newer)");
    run(&["publish", "dist"]);
    std::fs::rename(bench.path(other), bench.path(&format!("dist/{other}"))).unwrap();
    run(&["assemble", "dist", "--previous-release"]).never_says("lacks linux");
    run(&["publish", "dist"]);
    run(&["verify"]);

    let manifest: Value = files::read_json(&bench.path("dist").join(MANIFEST_FILE)).unwrap();
    let names = manifest["assets"].as_array().unwrap().iter().map(|it| &it["bundle_profile"]);
    assert_eq!(json!(Vec::from_iter(names)), json!([null, "newer", "rdna2"]));
    let link = format!("/me/sd/releases/download/trial-1/{small}");
    let answer = run(&["which", "RX 6800"]).never_says(other).stdout;
    assert!(answer.lines().nth(3).is_some_and(|it| it.ends_with(&link) && it.contains("iB")));
    let notes = bench.read("dist/release-notes.md");
    assert!(
        notes.lines().any(|line| line.starts_with("| gfx1030 | RX 6800") && line.contains(&link))
    );
    assert!(notes.contains("take the smallest download for the card that"), "{notes}");

    // Studio would offer the profiles to nobody, and most cards would have no download.
    files::remove(&bench.asset()).unwrap();
    bench.run(&["assemble", "dist"]).exits(1).says("neither in the folder nor uploaded");
}

#[test]
fn a_windows_profile_gets_the_files_that_were_signed_for_its_leg() {
    let therock = TheRock::serve(Os::Windows);
    let (bench, leg) = (&therock.bench, therock.leg());
    bench.keep_legs(&[&leg]);
    bench.add_to_leg(&leg, "profiles.rdna2 = ['gfx1030']");
    super::signing::add_signer(bench, &leg, super::signing::SIGNER);
    let mut build = bench.build_command(&[&leg]);
    build.env("PIP_NO_INDEX", "1").env("KEY_PASSWORD", super::signing::PASSWORD);
    Run::of(&mut build).exits(0).says("signing 0 files").never_says("unsigned");
    let programs = bench.assets().into_iter().map(|asset| {
        std::fs::read(unpacked(bench, &files::name(&asset)).join("bin/sd-cli.exe")).unwrap()
    });
    let [whole, profile] = &Vec::from_iter(programs)[..] else { panic!() };
    assert!(whole == profile);
}
