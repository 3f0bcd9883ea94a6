//! Checks GitHub workflows against this tool, so that a rename cannot break a release unseen.

mod calls;
mod expressions;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_yaml::Value;

pub use self::calls::Interface;
use crate::config::Config;
use crate::config::starter::UNSET_TOOL_REPOSITORY;
use crate::host::files;
use crate::release::matrix;

#[derive(Default)]
pub struct WorkflowReport {
    pub files: usize,
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct WorkflowStep {
    id: Option<String>,
    #[serde(default)]
    run: String,
}

pub fn check(config: &Config, interface: &Interface<'_>) -> Result<WorkflowReport> {
    let mut verdict = WorkflowReport::default();
    for path in workflow_files(&config.root)? {
        verdict.files += 1;
        let name = files::slashed(path.strip_prefix(&config.root).unwrap_or(&path));
        let parsed = files::read_text(&path).and_then(|text| Ok(serde_yaml::from_str(&text)?));
        let faults = match &parsed {
            Ok(workflow) => workflow_faults(config, interface, workflow),
            Err(error) => vec![format!("{error:#}")],
        };
        let warnings = parsed.iter().flat_map(jobs).filter_map(|(_, job)| doubtful_tool(job));
        verdict.warnings.extend(warnings.map(|warning| format!("{name} {warning}")));
        verdict.faults.extend(faults.iter().map(|fault| format!("{name}: {fault}")));
    }
    Ok(verdict)
}

fn workflow_files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::matching(root, ".github/workflows/*.{yml,yaml}")?;
    paths.extend(files::matching(root, ".github/actions/*/*.{yml,yaml}")?);
    Ok(paths.iter().map(|path| root.join(path)).collect())
}

fn jobs(workflow: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let jobs = workflow["jobs"].as_mapping().into_iter().flatten();
    jobs.map(|(name, job)| (name.as_str().unwrap_or_default(), job))
}

/// Why GitHub may not start a job that calls this tool's release workflow.
fn doubtful_tool(job: &Value) -> Option<String> {
    if job["with"]["tool-repository"] == UNSET_TOOL_REPOSITORY {
        return Some(format!(
            "cannot run until {UNSET_TOOL_REPOSITORY} and COMMIT name this tool's repository and commit"
        ));
    }
    let reference = job["with"]["tool-ref"].as_str()?;
    (!is_full_hash(reference)).then(|| {
        format!("cannot start if {reference} is an annotated tag; write its commit's 40 digits")
    })
}

pub fn is_full_hash(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn workflow_faults(config: &Config, interface: &Interface<'_>, workflow: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    // A composite action is like one job.
    for (name, job) in jobs(workflow).chain([("runs", &workflow["runs"])]) {
        let job_faults = job_faults(config, interface, workflow, job);
        faults.extend(job_faults.iter().map(|fault| format!("job `{name}`: {fault}")));
    }
    faults
}

fn job_faults(
    config: &Config,
    interface: &Interface<'_>,
    workflow: &Value,
    job: &Value,
) -> Vec<String> {
    let steps = job["steps"].as_sequence().into_iter().flatten();
    let steps: Vec<WorkflowStep> =
        steps.filter_map(|step| WorkflowStep::deserialize(step).ok()).collect();
    let calls: Vec<_> = steps.iter().flat_map(|step| calls::in_script(&step.run)).collect();
    let mut faults: Vec<String> =
        calls.iter().filter_map(|call| interface.fault(config, call)).collect();
    // Jobs that never call this tool are not checked.
    if !calls.is_empty() {
        faults.extend(expressions::faults(interface, workflow, job, &steps));
    }
    faults.extend(caller_faults(config, job));
    faults
}

/// For a job that calls this tool's release workflow.
fn caller_faults(config: &Config, job: &Value) -> Vec<String> {
    let input = |name: &str| job["with"][name].as_str().filter(|value| !value.contains("${{"));
    let (Some(repository), Some(uses)) = (input("tool-repository"), job["uses"].as_str()) else {
        return Vec::new();
    };
    let mut faults = Vec::from_iter(
        input("legs")
            .and_then(|globs| matrix::select(config, globs).err())
            .map(|error| error.to_string()),
    );
    // The workflow of one commit would run the tool of another, whose flags may differ.
    if let (Some((file, called)), Some(built)) = (uses.split_once('@'), input("tool-ref")) {
        let is_same_repository =
            file.to_lowercase().starts_with(&format!("{}/", repository.to_lowercase()));
        if called != built || !is_same_repository {
            faults.push(format!(
                "it uses {uses}, but `tool-repository` and `tool-ref` name {repository}@{built}; make them the same"
            ));
        }
        if (7..40).contains(&called.len()) && called.bytes().all(|digit| digit.is_ascii_hexdigit())
        {
            faults.push(format!("GitHub cannot start {uses}; write all 40 digits of the commit"));
        }
    }
    faults
}
