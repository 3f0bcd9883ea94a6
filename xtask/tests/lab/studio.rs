//! Studio's real installer, in both versions.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use xtask::config::Config;
use xtask::host::{pip, unpack};
use xtask::model::{Arch, Backend, Os, Tag};
use xtask::studio::{self, Host, Picker};

use crate::fake_github::FakeGitHub;
use crate::harness::{Project, Run, repository};
use crate::workbench::kept_folder;

fn installer(picker: Picker, arguments: &[&str]) -> Command {
    let sha256 = match picker {
        Picker::Old => "7e6d7bc77517883fef116b0ef49880b810373ee46cb54bbb026a9811ea2abdd2",
        Picker::Current => "feb40b99bc4f8c543a36cbd0fe6e1410d6e4ac16bd4d0c731f607adce3d63bb0",
    };
    let folder = kept_folder(&format!("unsloth-{}", picker.version()), |folder| {
        let requirement = format!("unsloth=={}", picker.version());
        let wheel = pip::download(&requirement, &[sha256.to_owned()], &[], folder).unwrap();
        unpack::archive(&wheel, folder).unwrap();
    });
    let mut python = Command::new("python3");
    python.arg(repository().join("xtask/tests/studio.py")).arg(folder).args(arguments);
    python.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
    python
}

/// Has both versions install the latest release, and starts what they installed.
pub fn install_and_start(project: &Project, github: &FakeGitHub, repository: &str, tag: &str) {
    let url = format!("{}/repos/{repository}/releases/latest", github.url());
    for picker in Picker::ALL {
        let folder = project.path(picker.version());
        let run = Run::of(installer(picker, &["install", &url]).arg(folder)).exits(0);
        let cli = PathBuf::from(run.stdout.lines().last().unwrap());
        for program in [cli.with_file_name("sd-server"), cli] {
            Run::of(Command::new(program).arg("--version").env_clear()).exits(0).says(tag);
        }
    }
}

fn question(host: &Host, names: &[String]) -> Value {
    let system = match host.os {
        Os::Linux => "Linux",
        Os::Windows => "Windows",
        Os::Macos => "Darwin",
    };
    let machine = if host.arch == Arch::X64 { "x86_64" } else { "arm64" };
    let accelerator = if host.accelerator == Backend::Cpu {
        "auto".to_owned()
    } else {
        host.accelerator.to_string()
    };
    let cuda_major = host.cuda_major.map(|major| major.to_string());
    json!({ "names": names, "host": { "system": system, "machine": machine, "accelerator": accelerator, "cuda_major": cuda_major } })
}

/// `check` shows that the model picks the intended leg. This shows that the model is Studio.
#[test]
fn both_versions_pick_as_the_model_does_whichever_legs_are_absent() {
    let config = Config::load(&repository().join("targets.toml")).unwrap();
    let assets = config.release_assets(&Tag::placeholder());
    assert!(studio::replay_with_absences(&assets).is_empty());
    let ours = Vec::from_iter(assets.into_iter().map(|asset| asset.name));
    assert_eq!(ours.len(), 14 + 22);
    let strangers = [
        "cudart-sd-bin-win-cu12-x64.zip",
        "sd-x-bin-win-avx2-x64.zip",
        "sd-x-lib-Linux-x86_64.sdlib",
        "sd-x-bin-linux-x64-sycl.zip",
    ];
    let mut releases = vec![ours.clone()];
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        releases.push(
            ours.iter()
                .cloned()
                .chain(strangers.map(str::to_owned))
                .filter(|_| random.bool())
                .collect(),
        );
    }
    releases.iter_mut().for_each(|names| names.sort_by_key(|name| name.to_lowercase()));
    let cases = Vec::from_iter(
        releases.iter().flat_map(|names| Host::all().into_iter().map(move |host| (host, names))),
    );

    let project = Project::empty();
    project.write(
        "questions",
        Value::from_iter(cases.iter().map(|(host, names)| question(host, names))).to_string(),
    );
    for picker in Picker::ALL {
        let answers =
            Run::of(installer(picker, &["pick"]).arg(project.path("questions"))).exits(0).json();
        for (index, (host, names)) in cases.iter().enumerate() {
            assert_eq!(
                picker.pick(host, names),
                answers[index].as_str(),
                "{picker} on {host} among {names:#?}"
            );
        }
    }
}
