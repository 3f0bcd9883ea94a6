//! Outputs and matrix keys that a job reads. Actions gives an empty string for a wrong name.

use serde_yaml::Value;

use super::{Interface, WorkflowStep, calls};
use crate::host::usage::suggest;
use crate::release::matrix::Job;

pub(super) fn faults(
    interface: &Interface<'_>,
    workflow: &Value,
    job: &Value,
    steps: &[WorkflowStep],
) -> Vec<String> {
    let text = serde_yaml::to_string(job).unwrap_or_default();
    let is_in_a_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    // A matrix that is written out in the workflow has keys of its own.
    let has_our_matrix = job["strategy"]["matrix"].is_string();
    let mut faults = Vec::new();
    for reference in text.split(|letter| !is_in_a_name(letter)) {
        let (name, known): (&str, Vec<String>) = match reference.split('.').collect::<Vec<_>>()[..]
        {
            ["matrix", key] if has_our_matrix => (key, matrix_keys()),
            ["needs", needed, "outputs", name] => {
                (name, keys(&workflow["jobs"][needed]["outputs"]))
            }
            ["steps", id, "outputs", name] => match step_outputs(interface, steps, id) {
                Some(outputs) => (name, outputs),
                None => continue,
            },
            _ => continue,
        };
        if !known.iter().any(|known| known == name) {
            faults.push(format!("{reference} does not exist; {}", suggest(name, known)));
        }
    }
    faults.dedup();
    faults
}

/// `None` for a step that does not call this tool, whose outputs are unknown here.
fn step_outputs(
    interface: &Interface<'_>,
    steps: &[WorkflowStep],
    id: &str,
) -> Option<Vec<String>> {
    let Some(step) = steps.iter().find(|step| step.id.as_deref() == Some(id)) else {
        return Some(Vec::new());
    };
    let calls = calls::in_script(&step.run);
    let outputs = calls.iter().flat_map(|call| interface.outputs_of(call));
    (!calls.is_empty() && !step.run.contains("GITHUB_OUTPUT"))
        .then(|| outputs.map(|&name| name.to_owned()).collect())
}

fn matrix_keys() -> Vec<String> {
    keys(&serde_yaml::to_value(Job::default()).unwrap_or_default())
}

fn keys(mapping: &Value) -> Vec<String> {
    let keys = mapping.as_mapping().into_iter().flat_map(|mapping| mapping.keys());
    keys.filter_map(|key| key.as_str().map(str::to_owned)).collect()
}
