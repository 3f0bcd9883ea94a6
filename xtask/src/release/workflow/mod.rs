//! Checks GitHub workflows against this tool, so that a rename cannot break a release unseen.

mod calls;
mod expressions;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_yaml::Value;

pub use self::calls::Interface;
use crate::config::Config;
use crate::host::files;
use crate::host::text::is_hex;
use crate::release::matrix;

/// What `init` writes when it is not told where this tool lives.
pub const UNSET_TOOL: &str = "OWNER/sd-xtask/.github/workflows/release.yml@COMMIT";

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
        // A fault in another workflow must not stop a release.
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        if !text.contains("xtask") && !text.contains("/release.yml@") {
            continue;
        }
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

/// The commit or tag at which a job calls this tool's release workflow, if the job does.
fn tool_ref(job: &Value) -> Option<&str> {
    let (_, reference) = job["uses"].as_str()?.split_once("/.github/workflows/release.yml@")?;
    let has_our_input = ["rehearse", "tool-ref"].iter().any(|name| !job["with"][name].is_null());
    has_our_input.then_some(reference)
}

/// Why GitHub may not start that job.
fn doubtful_tool(job: &Value) -> Option<String> {
    match tool_ref(job)? {
        "COMMIT" => Some("cannot run until `uses:` names this tool's repository and commit".into()),
        hash if is_hex(hash, 40) => None,
        tag => {
            Some(format!("cannot start if {tag} is an annotated tag; write its commit's 40 digits"))
        }
    }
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
    let Some(reference) = tool_ref(job) else { return Vec::new() };
    let globs = job["with"]["legs"].as_str().filter(|globs| !globs.contains("${{"));
    let error = globs.and_then(|globs| matrix::select(config, globs).err());
    let mut faults = Vec::from_iter(error.map(|error| error.to_string()));
    if (7..40).contains(&reference.len())
        && reference.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        faults.push(format!("GitHub cannot start a workflow at {reference}; write all 40 digits"));
    }
    faults
}
