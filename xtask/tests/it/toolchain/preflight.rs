//! `preflight` finds every fault at once, and stops only for what a required leg needs.

use super::CUBLAS;
use crate::fake_github::{FakeGitHub, Fault, Operation};
use crate::harness::cuda_site::serve_cuda;
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

const CUDA: &str = "windows-x64-cuda12";

struct Scene {
    project: Project,
    mirror: Mirror,
    github: FakeGitHub,
}

impl Scene {
    fn new() -> Self {
        let (project, mirror) = (Project::with_source(), Mirror::start());
        project.keep_legs(&["windows-x64-cpu", CUDA]);
        mirror.serve_toolchain(&project, "cuda12");
        serve_cuda(&mirror, "12.8.1", None);
        Self { project, mirror, github: FakeGitHub::start() }
    }

    fn preflight(&self) -> Run {
        self.project.run(&["source", "--source", "source", "--out", "planned"]).exits(0);
        let arguments = ["preflight", "--repo", "me/sd", "--plan", "planned/sd-plan.json"];
        Run::of(self.github.connect(&mut self.project.command(&arguments)))
    }
}

#[test]
fn a_dead_download_loses_an_optional_leg_and_stops_a_required_one() {
    let scene = Scene::new();
    scene.preflight().exits(0).never_says("will lack");
    scene.mirror.site().files.remove(CUBLAS);
    scene.preflight().exits(0).says(&format!("will lack {CUDA}")).says("libcublas.zip").says("404");
    assert_eq!(scene.github.state().releases.len(), 1, "the draft is reused");

    scene.project.add_to_leg(CUDA, "required = true");
    scene.project.add_to_leg("windows-x64-cpu", "signer = 'key'");
    scene.project.append("targets.toml", "[signers.key]\ncommand = ['sign']\nsecrets = ['KEY']\n");
    let denial = Fault::Status(403, "Resource not accessible by integration");
    scene.github.fail_always(Operation::UpdateRelease, denial);
    scene.preflight().exits(1).says("libcublas.zip").says("not set: KEY").says("`contents: write`");
}

#[test]
fn a_download_that_the_lock_lacks_or_that_was_replaced_loses_only_its_leg() {
    let scene = Scene::new();
    let lock =
        |leg| Run::of(scene.project.command(&["lock", leg]).env("SD_XTASK_RETRY_SECONDS", "0.001"));
    lock("windows-x64-cpu").exits(0);
    scene.preflight().exits(0).says(&format!("will lack {CUDA}: targets.lock does not allow"));

    lock(CUDA).exits(0);
    scene.preflight().exits(0).never_says("will lack");
    scene.mirror.add(CUBLAS, "replaced");
    scene.preflight().exits(0).says("libcublas.zip has 8 bytes").says("run `lock`");
}

#[test]
fn a_download_that_two_legs_share_is_one_fault() {
    let scene = Scene::new();
    let text = scene.project.read("targets.toml");
    let leg = text.split("[[leg]]").find(|leg| leg.contains(CUDA)).unwrap();
    let twin = leg
        .replace(CUDA, "twin")
        .replace("label = \"", "release = true\nproduct = 'library'\nlabel = \"twin-");
    scene.project.append("targets.toml", &format!("[[leg]]{twin}"));
    scene.mirror.site().files.remove(CUBLAS);
    scene.preflight().exits(0).says(&format!("will lack {CUDA}, twin: "));
}
