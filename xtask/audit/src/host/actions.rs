//! Speaking to GitHub Actions: step outputs, the job summary and workflow commands.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};

use super::{console, digest};

pub fn is_running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// Whether this kind of event, such as `schedule`, started the run.
pub fn is_event(name: &str) -> bool {
    env::var_os("GITHUB_EVENT_NAME").is_some_and(|event| event == name)
}

/// Sets a step output. Does nothing outside Actions.
pub fn set_output(name: &str, value: &str) -> Result<()> {
    if !value.contains(['\n', '\r']) {
        return append("GITHUB_OUTPUT", &format!("{name}={value}"));
    }
    // The value cannot contain its own hash, so this delimiter never occurs in it.
    let delimiter = digest::sha256(value.as_bytes());
    append("GITHUB_OUTPUT", &format!("{name}<<{delimiter}\n{value}\n{delimiter}"))
}

/// Adds Markdown to the job summary. Does nothing outside Actions.
pub fn add_summary(markdown: &str) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", &console::hide_logins(markdown))
}

/// Shows why a job failed on the run's page. Indented lines are shown as they are.
pub fn add_failure(cause: &str) -> Result<()> {
    let lines: String = cause.split(['\n', '\r']).map(|line| format!("    {line}\n")).collect();
    add_summary(&format!("\n**Failed:**\n\n{lines}"))
}

fn append(variable: &str, text: &str) -> Result<()> {
    let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{text}"))
        .with_context(|| format!("cannot write to ${variable}"))
}

pub fn command(name: &str, message: &str) -> String {
    let escaped = message.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    format!("::{name}::{escaped}")
}

/// Keeps the runner from reading any line of `text` as a workflow command.
pub(super) fn inert(text: &str) -> String {
    if !is_running() {
        return text.to_owned();
    }
    // Colour codes are dropped on the way to the log, and could hide a command until then.
    let text = anstream::adapter::strip_str(text).to_string();
    let lines = text.split_inclusive(['\n', '\r']).map(|line| {
        let visible = line.trim_start_matches(|character: char| !character.is_ascii_graphic());
        let guard = if visible.starts_with("::") { "> " } else { "" };
        format!("{guard}{}", line.replace("##[", "## ["))
    });
    lines.collect()
}
