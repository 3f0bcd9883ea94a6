//! A repository in which act runs the real workflows, with GitHub on loopback.
//!
//! GitHub's own actions and `cargo install` are stand-ins. The set-up action is the real one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use xtask::formats::MANIFEST_FILE;
use xtask::host::files;

use crate::fake_github::{Artifact, FakeGitHub, Release, TOKEN};
use crate::harness::fixture::PATH;
use crate::harness::repository::Repository;
use crate::harness::{Project, Run, copy_folder, repository};

pub const REPOSITORY: &str = "mirror/sd";
/// Git is told that this address is the folder `github`.
const SERVER: &str = "http://github.localhost";
const INPUTS: &str = "name path pattern repository ref overwrite if-no-files-found key restore-keys subject-checksums";
const ACTIONS: &str = "checkout upload-artifact download-artifact cache/restore cache/save attest";

pub struct World {
    pub project: Project,
    pub github: FakeGitHub,
    pub upstream: Repository,
    pub checkout: Repository,
    /// The number of the last run.
    run: u64,
}

/// A leg for this machine, with further keys.
pub fn leg(id: &str, keys: &str) -> String {
    format!(
        "[[leg]]\nid = '{id}'\nlabel = 'Linux-x86_64'\nos = 'linux'\narch = 'x64'\nbackend = 'cpu'\n\
         floor = 'any'\nrunner = 'ubuntu-24.04'\n{keys}\n"
    )
}

impl World {
    /// The repository is a copy of this one, with `legs` as its targets.
    pub fn new(legs: &str) -> Self {
        // act cannot run a step in a folder whose path has a space.
        let project = Project::with_prefix("sd-xtask-");
        let upstream = Repository::init(&project.path("github/up/sd"));
        copy_folder(&repository().join("xtask/tests/fixture"), &upstream.folder);
        upstream.commit_all();
        upstream.git(&["tag", "master-1-abcdef0"]);
        let checkout = Repository::init(&project.path(&format!("github/{REPOSITORY}")));
        let world = Self { project, github: FakeGitHub::start(), upstream, checkout, run: 0 };
        copy_tool(&world.checkout.folder);
        world.configure(legs);
        world.write_stand_ins();
        world
    }

    pub fn configure(&self, legs: &str) {
        let settings = format!(
            "[release]\nsource = 'up'\nrepo = '{REPOSITORY}'\n[sources.up]\ngit = 'up/sd'\n\
             [floors]\nany = {{ glibc = '99' }}\nwindows = {{ windows = '10' }}\n"
        );
        files::write(&self.checkout.folder.join("targets.toml"), settings + legs).unwrap();
        self.checkout.commit_all();
    }

    fn write_stand_ins(&self) {
        let (project, scripts) = (&self.project, repository().join("xtask/tests/act"));
        let inputs: Value =
            INPUTS.split(' ').map(|name| (name, json!({ "default": "" }))).collect();
        let variable = |name: &str| {
            (format!("IN_{}", name.replace('-', "_")), format!("${{{{ inputs.{name} }}}}"))
        };
        let env: Value = INPUTS.split(' ').map(variable).collect();
        let outputs = json!({ "cache-hit": { "value": "${{ steps.run.outputs.cache-hit }}" } });
        for name in ACTIONS.split(' ') {
            let run = format!("'{}/action.sh' {name}", scripts.display());
            let steps = json!([{ "id": "run", "shell": "bash", "env": env, "run": run }]);
            let action = json!({ "name": name, "inputs": inputs, "outputs": outputs, "runs": { "using": "composite", "steps": steps } });
            project.write(&format!("actions/{name}/action.yml"), action.to_string());
        }
        let install = format!(
            "echo built >>\"$STORE/artifacts/$GITHUB_RUN_ID.tools\"\nfor root; do :; done\ninstall -D '{}/tool.sh' \"$root/bin/sd-xtask\"",
            scripts.display()
        );
        project.write_script("bin/cargo", &install);
        for name in ["sudo", "apt-get"] {
            project.write_script(
                &format!("bin/{name}"),
                "echo 'a test changes nothing on this machine'; exit 1",
            );
        }
        let redirect =
            format!("[url \"{}/\"]\ninsteadOf = {SERVER}/\n", project.path("github").display());
        project.write("home/.gitconfig", redirect + "[uploadpack]\nallowAnySHA1InWant = true\n");
        files::create_folder(&project.path("artifacts")).unwrap();
    }

    /// Has the next run believe that an earlier night took an hour for some of the leg's objects.
    pub fn make_slow(&self, leg: &str) {
        let programs = ["sd-cli", "sd-server"]
            .map(|name| format!("CMakeFiles/{name}.dir/examples/main.cpp.o"));
        let kernels = ["ggml-base.dir/base.c.o", "ggml.dir/registry.c.o"]
            .map(|name| format!("ggml/CMakeFiles/{name}"));
        let objects =
            programs.into_iter().chain(kernels).map(|object| (object, json!({ "seconds": 3600 })));
        let timings = json!({ "jobs": 1, "objects": Value::from_iter(objects) });
        self.project
            .write(&format!("caches/timings+{}.9/{leg}.json", self.run), timings.to_string());
    }

    /// Starts a run. `arguments` are act's, such as `--input` and `--env`.
    pub fn run(&mut self, event: &str, arguments: &[&str]) -> Run {
        self.run += 1;
        self.github.state().artifacts.push(Artifact {
            id: self.run,
            run_id: self.run,
            name: "source+sd-xtask".to_owned(),
        });

        let mut act = Command::new("act");
        act.env_clear().current_dir(&self.checkout.folder);
        act.env("PATH", format!("{}:{}", self.project.path("bin").display(), PATH.display()));
        act.env("HOME", self.project.path("home")).env("ACT_DISABLE_VERSION_CHECK", "1");
        act.args([
            event,
            "--action-offline-mode",
            "--no-skip-checkout",
            "--no-cache-server",
            "--rm",
        ]);
        act.args(["--container-daemon-socket", "-", "--concurrent-jobs", "4"]);
        act.args(["-P", "ubuntu-24.04=-self-hosted", "-P", "gpu=-self-hosted"]);
        act.args(["--secret", &format!("GITHUB_TOKEN={TOKEN}")]);
        let variables = [
            ("GITHUB_REPOSITORY", REPOSITORY.to_owned()),
            ("GITHUB_SERVER_URL", SERVER.to_owned()),
            ("GITHUB_API_URL", self.github.url()),
            ("GITHUB_RUN_ID", self.run.to_string()),
            ("SD_XTASK_RETRY_SECONDS", "0.001".to_owned()),
            ("BASH_ENV", repository().join("xtask/tests/act/errors.sh").display().to_string()),
            ("STORE", self.project.path("").display().to_string()),
            ("TOOL", env!("CARGO_BIN_EXE_sd-xtask").to_owned()),
        ];
        for (name, value) in variables {
            act.arg("--env").arg(format!("{name}={value}"));
        }
        for (action, commit) in pins() {
            let folder = self.project.path(&action);
            act.arg("--local-repository").arg(format!("{action}@{commit}={}", folder.display()));
        }
        if !arguments.contains(&"--workflows") {
            act.args(["--workflows", ".github/workflows/release.yml"]);
        }
        Run::of(act.args(arguments))
    }

    /// What the last run left: `calls`, `summary`, `errors`, `attested`, or a line in `tools` for
    /// each compile of the tool.
    pub fn record(&self, kind: &str) -> String {
        let path = self.artifacts().with_extension(kind);
        if path.exists() { files::read_text(&path).unwrap() } else { String::new() }
    }

    pub fn artifacts(&self) -> PathBuf {
        self.project.path(&format!("artifacts/{}", self.run))
    }

    pub fn has_cleaned_up(&self) -> bool {
        self.github.state().artifacts.iter().all(|artifact| artifact.run_id != self.run)
    }

    #[track_caller]
    pub fn release(&self) -> Release {
        let [release] = &self.github.state().releases.clone()[..] else {
            panic!("not one release")
        };
        assert!(release.published_at.is_some());
        release.clone()
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_slice(self.release().content(MANIFEST_FILE)).unwrap()
    }
}

/// What the workflows read of this repository.
pub fn copy_tool(to: &Path) {
    for folder in [".github", "cmake-presets"] {
        copy_folder(&repository().join(folder), &to.join(folder));
    }
    // act's `job` does not say where the workflow is, so each run is told.
    for file in ["workflows/leg.yml", "workflows/release.yml", "actions/setup/action.yml"] {
        let path = to.join(".github").join(file);
        let text = files::read_text(&path).unwrap();
        let text =
            text.replace("job.workflow_repository", "(env.TOOL_REPOSITORY || github.repository)");
        files::write(&path, text.replace("job.workflow_sha", "(env.TOOL_COMMIT || github.sha)"))
            .unwrap();
    }
    // act ends the whole run when a called workflow fails, where GitHub ends only that leg.
    let leg = to.join(".github/workflows/leg.yml");
    let mut workflow: Value = serde_yaml::from_str(&files::read_text(&leg).unwrap()).unwrap();
    for job in workflow["jobs"].as_object_mut().unwrap().values_mut() {
        let steps = job["steps"].as_array_mut().unwrap().iter_mut();
        steps
            .filter(|step| step["run"].is_string())
            .for_each(|step| step["continue-on-error"] = true.into());
    }
    files::write(&leg, serde_yaml::to_string(&workflow).unwrap()).unwrap();
    for file in [
        "Cargo.toml",
        "targets.toml",
        "xtask/Cargo.toml",
        "xtask/build.rs",
        "xtask/src/main.rs",
        "xtask/audit/Cargo.toml",
        "xtask/audit/src/lib.rs",
    ] {
        files::copy(&repository().join(file), &to.join(file)).unwrap();
    }
}

/// Each repository of actions that the workflows use, and its commit.
fn pins() -> BTreeSet<(String, String)> {
    let folder = repository().join(".github");
    let paths = files::files_below(&folder).unwrap();
    let text: String =
        paths.iter().map(|path| files::read_text(&folder.join(path)).unwrap()).collect();
    let pins = text.split_whitespace().filter(|word| word.starts_with("actions/"));
    let pins = pins.filter_map(|word| word.split_once('@'));
    pins.map(|(action, commit)| {
        (Vec::from_iter(action.split('/').take(2)).join("/"), commit.to_owned())
    })
    .collect()
}
