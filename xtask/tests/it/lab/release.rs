//! Executes the steps of the release workflow, each job in a fresh folder.
//!
//! The `run` steps, their variables and the artifacts are the workflow's own. Conditions are not
//! evaluated, and actions other than the two for artifacts are passed over.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use xtask::host::files;

use super::studio;
use crate::fake_github::{Artifact, FakeGitHub, TOKEN};
use crate::harness::fixture::PATH;
use crate::harness::{Project, Run, copy_folder, repository};

const REPOSITORY: &str = "mirror/sd";

/// What expressions can read, such as `matrix.id`.
type Facts = BTreeMap<String, String>;

struct Runner {
    project: Project,
    github: FakeGitHub,
    workflow: Value,
    facts: Facts,
    log: String,
}

impl Runner {
    fn job(&mut self, name: &str) {
        let job = self.workflow["jobs"][name].clone();
        let rows = match job["strategy"]["matrix"].as_str() {
            Some(matrix) => {
                serde_json::from_str::<Value>(&expand(matrix, &self.facts)).unwrap()["include"]
                    .clone()
            }
            None => serde_json::json!([{}]),
        };
        for row in rows.as_array().unwrap() {
            let mut facts = self.facts.clone();
            facts.extend(pairs(row).map(|(key, value)| (format!("matrix.{key}"), value)));
            let folder = self.project.path("job");
            files::recreate_folder(&folder).unwrap();
            copy_folder(&self.project.path("checkout"), &folder);
            job["steps"]
                .as_array()
                .unwrap()
                .iter()
                .for_each(|step| self.step(&folder, &job, step, &mut facts));
            let outputs = pairs(&job["outputs"]).map(|(key, value)| {
                (format!("needs.{name}.outputs.{key}"), expand(&value, &facts))
            });
            self.facts.extend(outputs);
        }
    }

    fn step(&mut self, folder: &Path, job: &Value, step: &Value, facts: &mut Facts) {
        let with: Facts =
            pairs(&step["with"]).map(|(key, value)| (key, expand(&value, facts))).collect();
        let (uses, artifacts) =
            (step["uses"].as_str().unwrap_or_default(), self.project.path("artifacts"));
        if uses.starts_with("actions/upload-artifact@") {
            copy_folder(&folder.join(&with["path"]), &artifacts.join(&with["name"]));
            let id = files::entries(&artifacts).len() as u64;
            self.github.state().artifacts.push(Artifact {
                id,
                run_id: 7,
                name: with["name"].clone(),
            });
        } else if uses.starts_with("actions/download-artifact@") {
            let glob = globset::Glob::new(with.get("name").or(with.get("pattern")).unwrap())
                .unwrap()
                .compile_matcher();
            for artifact in
                files::entries(&artifacts).iter().filter(|it| glob.is_match(files::name(it)))
            {
                copy_folder(artifact, &folder.join(&with["path"]));
            }
        } else if uses.starts_with("actions/attest@") {
            Run::of(
                Command::new("sha256sum")
                    .arg("-c")
                    .arg(folder.join(&with["subject-checksums"]))
                    .current_dir(folder.join("dist")),
            )
            .exits(0);
        } else if let Some(script) = step["run"].as_str() {
            self.project.write("outputs", "");
            let tool = Path::new(env!("CARGO_BIN_EXE_sd-xtask")).parent().unwrap();
            let mut bash = Command::new("bash");
            bash.args(["-eo", "pipefail", "-c", script])
                .current_dir(folder)
                .env_clear()
                .envs(std::env::vars().filter(|(name, _)| name == "HOME"));
            self.github.connect(&mut bash).env_remove("GITHUB_TOKEN");
            bash.env("PATH", format!("{}:{}", tool.display(), PATH.display()))
                .env("GITHUB_OUTPUT", self.project.path("outputs"));
            bash.envs([
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_REPOSITORY", REPOSITORY),
                ("GITHUB_RUN_ID", "7"),
                ("PUBLISH", "true"),
            ]);
            bash.envs(
                pairs(&job["env"])
                    .chain(pairs(&step["env"]))
                    .map(|(name, value)| (name, expand(&value, facts))),
            );
            self.log += &Run::of(&mut bash).exits(0).stdout;
            for (name, value) in
                self.project.read("outputs").lines().filter_map(|line| line.split_once('='))
            {
                facts.insert(
                    format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap_or_default()),
                    value.to_owned(),
                );
            }
        }
    }
}

fn pairs(mapping: &Value) -> impl Iterator<Item = (String, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    mapping.as_object().into_iter().flatten().map(move |(key, value)| (key.clone(), text(value)))
}

/// Knows names, quoted text, `||` and `!=`. What it has no fact for is empty, as in Actions.
fn expand(text: &str, facts: &Facts) -> String {
    let Some((before, rest)) = text.split_once("${{") else { return text.to_owned() };
    let (expression, after) = rest.split_once("}}").unwrap();
    let atom = |atom: &str| match atom.trim().strip_prefix('\'') {
        Some(quoted) => quoted.trim_end_matches('\'').to_owned(),
        None => facts
            .get(atom.trim().trim_start_matches("fromJSON(").trim_end_matches(')'))
            .cloned()
            .unwrap_or_default(),
    };
    let term = |term: &str| {
        term.split_once("!=")
            .map_or_else(|| atom(term), |(left, right)| (atom(left) != atom(right)).to_string())
    };
    let value = expression.split("||").map(term).find(|value| !["", "false"].contains(&&**value));
    format!("{before}{}{}", value.unwrap_or_default(), expand(after, facts))
}

#[test]
fn a_sharded_leg_is_released_installed_by_studio_and_then_skipped() {
    let project = Project::with_source();
    project.keep_legs(&["linux-x64-cpu"]);
    project.add_to_leg("linux-x64-cpu", "shards = 2");
    project.edit("targets.toml", "source = \"upstream\"", "source = \"fork\"");
    files::copy(&project.path("targets.toml"), &project.path("checkout/targets.toml")).unwrap();
    copy_folder(&project.path("cmake-presets"), &project.path("checkout/cmake-presets"));
    copy_folder(&project.path("source"), &project.path("checkout/fork"));
    let workflow = serde_yaml::from_str(
        &files::read_text(&repository().join(".github/workflows/release.yml")).unwrap(),
    );
    let facts = Facts::from(
        [("github.token", TOKEN), ("env.PUBLISH", "true")]
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
    );
    let mut runner = Runner {
        project,
        github: FakeGitHub::start(),
        workflow: workflow.unwrap(),
        facts,
        log: String::new(),
    };

    ["prepare", "compile", "build", "publish", "clean"].iter().for_each(|job| runner.job(job));
    assert_eq!(runner.facts["needs.prepare.outputs.wanted"], "true");
    assert!(
        runner.log.contains("8 of 8 hits") && runner.github.state().artifacts.is_empty(),
        "{}",
        runner.log
    );
    studio::install_and_start(
        &runner.project,
        &runner.github,
        REPOSITORY,
        &runner.facts["needs.prepare.outputs.tag"],
    );
    Run::of(runner.github.connect(&mut runner.project.command(&["verify", "--repo", REPOSITORY])))
        .exits(0);

    runner.job("prepare");
    assert_ne!(runner.facts["needs.prepare.outputs.wanted"], "true");
}
