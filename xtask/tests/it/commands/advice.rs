//! `doctor` and `which`.

use ggml_audit::backend::{Driver, rocm};
use jiff::Timestamp;
use serde_json::{Value, json};
use xtask::formats::MANIFEST_FILE;
use xtask::host::files;
use xtask::model::Gfx;

use crate::fake_github::FakeGitHub;
use crate::harness::{Project, Run, repository};

#[test]
fn a_card_is_known_as_it_is_sold() {
    let cards = [
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        ("rx7700s", "gfx1102"),
        ("7700 XT", "gfx1101"),
        ("Radeon 8060S Graphics", "gfx1151"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89"),
        ("A100-SXM4-80GB", "sm_80"),
        ("Radeon RX 6800M", "gfx1031"),
        ("Quadro RTX 6000", "sm_75"),
        ("NVIDIA RTX 6000 Ada Generation", "sm_89"),
        ("NVIDIA RTX PRO 6000 Blackwell", "sm_120"),
        ("RTX A4000", "sm_86"),
        ("RTX 4000 SFF Ada", "sm_89"),
        ("Quadro RTX 4000", "sm_75"),
        ("RTX PRO 4000", "sm_120"),
        ("Titan RTX", "sm_75"),
        ("AMD Radeon(TM) 780M", "gfx1103"),
        ("Radeon W7900", "gfx1100"),
        ("Radeon 780M and RX 9070", "gfx1201"),
    ];
    for (card, target) in cards {
        assert_eq!(Gfx::of_card(card), target.parse().ok(), "{card}");
    }
}

#[test]
fn a_number_that_cards_share_names_none() {
    let shared = [
        "GTX 880M",
        "780M",
        "Radeon HD 6950",
        "6950",
        "RTX 4000",
        "RTX 6000",
        "AMD A10",
        "GeForce 6800 XT",
    ];
    for card in shared {
        assert_eq!(Gfx::of_card(card), None, "{card}");
    }
}

#[test]
fn which_gives_the_lowest_driver_and_the_cards_own_limits() {
    let project = Project::shipped();
    let geforce = project.run(&["which", "RTX", "5090"]).exits(0).never_says("on the CPU");
    geforce
        .says("driver 550 or later")
        .says("driver 580 or later")
        .says("installed cuda 13 runtime");
    project.run(&["which", "sm_110"]).says("from PTX").says("driver 570 or later (CUDA 12.8)");
    project.run(&["which", "RX", "6600"]).says("With rocm on linux, INT8 models run on the CPU.");
    let radeon = project.run(&["which", "RX", "9070"]).never_says("on the CPU");
    radeon.says("integrated AMD GPU, take sd-").says("HIP_VISIBLE_DEVICES");
    project.run(&["which", "Radeon", "780M"]).never_says("HIP_VISIBLE_DEVICES");
}

#[test]
fn which_names_the_asset_and_what_the_host_needs() {
    let project = Project::new();
    let radeon = project.run(&["which", "RX", "7900", "XTX"]).exits(0).says("is gfx1100");
    radeon.says("win-rocm-7.14.0-x64.zip").says("amdgpu kernel driver").never_says("cuda");
    project.run(&["which", "89"]).exits(0).says("cuda12.zip").says("glibc 2.35");
    project.run(&["which", "gfx906"]).exits(0).says("through Vulkan").never_says("rocm");
    project.run(&["which", "Voodoo", "2"]).exits(2).says("give its gfx or sm");
}

#[test]
fn doctor_gives_the_command_for_what_is_missing() {
    let project = Project::new();
    project.run(&["doctor"]).exits(0).never_says("missing");
    Run::of(project.command(&["doctor"]).env("PATH", ""))
        .exits(1)
        .says(" install ")
        .says("without: ");
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_names_the_leg_for_the_gpu_that_the_driver_reports() {
    let project = Project::new();
    project.write_script("bin/nvidia-smi", "echo 'NVIDIA GeForce GTX 1080, 6.1'");
    let run = Run::of(project.command(&["doctor"]).env("PATH", project.path("bin")));
    run.says("GTX 1080 is sm_61")
        .says("build-leg linux-x64-cuda12 --gfx sm_61")
        .never_says("cuda13");

    let elsewhere = Project::empty();
    let run = Run::of(elsewhere.command(&["doctor"]).env("PATH", project.path("bin")));
    run.exits(0).says("GTX 1080 is sm_61").says("which sm_61");
}

#[test]
fn amd_gpus_are_read_from_the_kernels_topology() {
    let project = Project::empty();
    for (node, version) in [(0, 0), (2, 90010), (10, 110501)] {
        project.write(
            &format!("{node}/properties"),
            format!("simd_count 8\ngfx_target_version {version}\n"),
        );
    }
    let mut driver = Driver::default();
    rocm::read_topology(&project.path(""), &mut driver);
    let found = driver.gpus.into_iter().map(|gpu| gpu.gfx.unwrap().to_string());
    assert_eq!(Vec::from_iter(found), ["gfx90a", "gfx1151"]);
}

#[test]
fn which_counts_ptx_and_offers_an_arm_board_no_x86_build() {
    let project = Project::new();
    project.run(&["which", "sm_121"]).exits(0).says("from PTX").says("cuda13.zip");
    for board in ["sm_87", "DGX Spark"] {
        project.run(&["which", board]).exits(1).says("arm64").never_says("x86_64");
    }
}

#[test]
fn which_answers_for_a_tag_from_that_release_s_manifest() {
    let stored = repository().join("xtask/tests/released/626fb3e/stored").join(MANIFEST_FILE);
    let mut manifest: Value = files::read_json(&stored).unwrap();
    let github = FakeGitHub::start();
    for tag in ["pinned", "newest"] {
        manifest["tag"] = json!(tag);
        let asset = &mut manifest["assets"][0];
        asset["name"] = json!(format!("{tag}.zip"));
        asset["promise"]["backend"] = json!("rocm");
        asset["promise"]["gfx"] = json!(["gfx1031", "gfx1032", "gfx1100"]);
        asset["cpu_fallbacks"] = json!(["on gfx1031, gfx1032, INT8 is slow"]);
        let text = manifest.to_string();
        github.add_release("me/sd", tag, Timestamp::now(), &[(MANIFEST_FILE, text.as_bytes())]);
    }
    let project = Project::empty();
    let which = |card, tag| {
        let mut command = project.command(&["which", card, "--repo", "me/sd", "--tag", tag]);
        Run::of(github.connect(&mut command))
    };
    which("RX 6600", "pinned").exits(0).says("pinned.zip").says("linux, INT8 is slow.");
    which("RX 7900", "newest").exits(0).says("newest.zip").never_says("INT8");
    which("RX 7900", "absent").exits(1).says("has no release absent");
}
