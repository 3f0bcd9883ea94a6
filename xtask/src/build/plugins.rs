//! Whether a source can build its backends as plugins.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem;

use crate::host::files;
use crate::model::{Arch, Os, Promise};

pub fn are_supported(tree: &Path, promise: &Promise) -> Result<bool> {
    let is_windows_on_arm = (promise.os, promise.arch) == (Os::Windows, Arch::Arm64);
    Ok(uses_registry(tree)? && (!is_windows_on_arm || has_windows_arm_variants(tree)?))
}

/// ggml refuses CPU variants for Windows on Arm, unless it is patched as the mirror's is.
fn has_windows_arm_variants(tree: &Path) -> Result<bool> {
    let list = tree.join("ggml/src/CMakeLists.txt");
    let code = if list.is_file() { files::read_text(&list)? } else { String::new() };
    let arm_branch = code
        .split_once("Unsupported ARM target OS")
        .and_then(|(before, _)| Some(before.rsplit_once("GGML_SYSTEM_ARCH STREQUAL \"ARM\"")?.1));
    Ok(arm_branch.is_none_or(|branch| branch.contains("Windows") || branch.contains("WIN32")))
}

/// A source that calls into the CPU backend directly cannot link once that is a plugin.
fn uses_registry(tree: &Path) -> Result<bool> {
    const DIRECT_CALLS: [&str; 2] = ["ggml_backend_cpu_init(", "ggml_graph_compute_with_ctx("];
    let mut sources: Vec<PathBuf> = files::list(tree)?;
    if tree.join("src").is_dir() {
        sources.extend(
            files::files_below(&tree.join("src"))?.iter().map(|file| tree.join("src").join(file)),
        );
    }
    sources.retain(|path| {
        path.extension().is_some_and(|kind| ["cpp", "hpp", "h"].iter().any(|code| kind == *code))
    });
    for path in sources {
        let code = fs::read(path)?;
        let is_commented_out = |position: usize| {
            let line_start = memchr::memrchr(b'\n', &code[..position]).unwrap_or(0);
            memmem::find(&code[line_start..position], b"//").is_some()
        };
        let mut calls = DIRECT_CALLS.iter().flat_map(|call| memmem::find_iter(&code, call));
        if calls.any(|position| !is_commented_out(position)) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_on_arm_has_variants_only_where_ggml_lists_them() {
        let has_variants = |system: &str| {
            let tree = tempfile::tempdir().unwrap();
            let code = format!(
                "if(WIN32)\nelseif(GGML_SYSTEM_ARCH STREQUAL \"ARM\")\nif(OS MATCHES {system})\n\
                 else()\nmessage(FATAL_ERROR \"Unsupported ARM target OS\")"
            );
            files::write(&tree.path().join("ggml/src/CMakeLists.txt"), code).unwrap();
            has_windows_arm_variants(tree.path()).unwrap()
        };
        assert!(has_variants("Windows"));
        assert!(!has_variants("Linux"));
    }
}
