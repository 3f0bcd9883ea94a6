//! Asks what a source has, since its options and features change from week to week.

use std::fs;
use std::path::Path;

use anyhow::Result;
use memchr::memmem;

use super::Source;
use crate::host::files;
use crate::model::SourceText;

impl Source {
    pub(crate) fn has(&self, wanted: &SourceText) -> Result<bool> {
        for file in files::matching(&self.tree, &wanted.file)? {
            if contains(&self.tree.join(file), &wanted.text)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether any of the source's CMake files declares `option(NAME ...)`.
    pub(crate) fn has_option(&self, name: &str) -> Result<bool> {
        for file in files::matching(&self.tree, "**/{CMakeLists.txt,*.cmake}")? {
            let code = String::from_utf8_lossy(&fs::read(self.tree.join(file))?).into_owned();
            let uncommented = code.lines().filter_map(|line| line.split('#').next());
            let words: Vec<&str> = uncommented
                .flat_map(|line| line.split([' ', '\t', '(', ')']))
                .filter(|word| !word.is_empty())
                .collect();
            let declares =
                |pair: &[&str]| pair[0].to_lowercase().ends_with("option") && pair[1] == name;
            if words.windows(2).any(declares) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Reformatting must not hide a text, so any run of spaces and line breaks matches any other.
pub fn contains(file: &Path, text: &str) -> Result<bool> {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let content = fs::read(file)?;
    // Most files lack one of the words, which is much quicker to see.
    let has_word = |word: &str| memmem::find(&content, word.as_bytes()).is_some();
    Ok(text.split_whitespace().all(has_word)
        && squeeze(&String::from_utf8_lossy(&content)).contains(&squeeze(text)))
}
