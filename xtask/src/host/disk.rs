//! Recognises a full disk, which other programs report as anything from a broken compiler to a crash.

use std::env;
use std::path::Path;

use anyhow::{Error, anyhow};
use indicatif::HumanBytes;

use super::usage::UsageError;

/// How the C libraries, Windows and MSVC say it, in lower case.
const SYMPTOMS: [&str; 5] = [
    "no space left on device",
    "disk quota exceeded",
    "disc quota exceeded",
    "not enough space on the disk",
    "insufficient disk space",
];
/// A program that fails deletes what it had written, so a full disk seldom has nothing free.
const NEARLY_FULL: u64 = 32 << 20;

pub fn is_symptom(text: &str) -> bool {
    let text = text.to_lowercase();
    SYMPTOMS.iter().any(|symptom| text.contains(symptom))
}

/// Puts a full disk at the front of `error`, if that may be its cause. Each folder that was
/// written to comes with the flag that moves it.
pub fn explain(error: Error, folders: &[(&Path, &str)]) -> Error {
    let temporary = env::temp_dir();
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let spaces = folders.iter().copied().chain([(&*temporary, variable)]).filter_map(|place| {
        let existing = place.0.ancestors().find(|folder| folder.exists())?;
        Some((fs4::available_space(existing).ok()?, place))
    });
    let Some((free, (folder, flag))) = spaces.min_by_key(|&(free, _)| free) else { return error };
    let text = format!("{error:#}");
    let verdict = if is_symptom(&text) {
        "a disk is full"
    } else if free < NEARLY_FULL && !error.is::<UsageError>() {
        "a full disk is the likely cause"
    } else {
        return error;
    };
    let folder = folder.display();
    let free = HumanBytes(free);
    anyhow!("{verdict}: {folder} has {free} free; make room, or move it with {flag}\n{text}")
}
