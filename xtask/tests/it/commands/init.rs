use xtask::host::files;

use crate::harness::fixture::listing;
use crate::harness::{Project, repository};

#[test]
fn a_starter_passes_the_check_and_is_this_repositorys_set_up() {
    let project = Project::empty();
    project.run(&["init"]).exits(0);
    project.run(&["check"]).exits(0).says("cannot run until");
    let ours = |path: &str| files::read_text(&repository().join(path)).unwrap();
    let presets = listing(&repository().join("cmake-presets"))
        .into_iter()
        .map(|it| format!("cmake-presets/{it}"));
    for path in presets.chain(["targets.schema.json".to_owned()]) {
        assert_eq!(project.read(&path), ours(&path), "{path} is out of date");
    }
    let legs = |text: String| text.split_once("[sources.upstream]").unwrap().1.to_owned();
    // A fork has no profiles, and bundles the CUDA runtime, which the mirror leaves to Studio.
    let bundling = legs(Project::shipped().without_profiles().read("targets.toml"))
        .replace("runtime = \"host\"\n", "");
    // It also signs nothing until it is asked to.
    let (before, signer) = bundling.split_once("# Smart App Co").unwrap();
    let after = &signer[signer.find("[gfx]").unwrap()..];
    let unsigned = format!("{before}{after}").replace("signer = \"azure\"\n", "");
    let runner = "runner = \"windows-11-arm\"\n";
    let linked = unsigned.replace(runner, &format!("{runner}linked = true\n"));
    // That leaves some of the defaults with nothing to pass on.
    let is_idle = |table: &str| table.starts_with("[[defaults]]") && table.lines().count() == 2;
    let tables: Vec<&str> = linked.split("\n\n").filter(|table| !is_idle(table)).collect();
    assert_eq!(legs(project.read("targets.toml")), tables.join("\n\n"));
}

#[test]
fn a_fork_and_the_tool_are_filled_in() {
    let project = Project::empty();
    let fork = ["init", "--repo", "https://github.com/me/sd.git"];
    let commit = "a".repeat(40);
    project.run(&[&fork[..], &["--tool-repo", "me/tool", "--tool-ref", &commit]].concat()).exits(0);
    project.run(&["check"]).exits(0).never_says("warning");
    assert!(project.read("targets.toml").contains("git = \"me/sd\""));
    assert!(
        project
            .read(".github/workflows/prebuilts.yml")
            .contains(&format!("me/tool/.github/workflows/release.yml@{commit}"))
    );
}

#[test]
fn nothing_is_overwritten_unasked() {
    let project = Project::empty();
    project.write("targets.toml", "mine");
    project.run(&["init"]).exits(2).says("--force");
    assert_eq!((listing(&project.path("")).len(), &*project.read("targets.toml")), (1, "mine"));
    project.run(&["init", "--force"]).exits(0);
    project.run(&["init"]).exits(0).never_says("wrote");
}

#[test]
fn another_project_gets_every_backend_and_none_of_stable_diffusions_options() {
    for (name, asset) in [("llama.cpp", "llama-b0-bin-"), ("whisper.cpp", "whisper-v0.0.0-bin-")] {
        let project = Project::empty();
        project.run(&["init", "--project", name]).exits(0);
        project.run(&["check"]).exits(0).never_says("Studio");
        let plan = project.run(&["plan"]).exits(0).never_says("SD_").never_says("SDCPP");
        let plan = plan
            .says(&format!("{asset}Darwin-macOS-arm64.tar.gz"))
            .says(&format!("{asset}win-cpu-x64.zip"));
        ["CUDA", "HIP", "VULKAN", "METAL"]
            .iter()
            .fold(plan, |plan, it| plan.says(&format!("-DGGML_{it}=ON")));
    }
    Project::empty()
        .run(&["init", "--project", "lama.cpp"])
        .exits(2)
        .says("did you mean `llama.cpp`?");
}
