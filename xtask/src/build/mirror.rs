//! The leg's own copy of the source. It keeps every path the same from tag to tag, which is what
//! Ninja and the compiler cache need.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use memchr::memmem;

use crate::host::files;
use crate::source::Source;

/// Makes `copy` equal to `source`, touching only the files that differ.
pub fn update(source: &Source, copy: &Path) -> Result<()> {
    let wanted = BTreeSet::from_iter(source.files()?);
    files::create_folder(copy)?;
    for stale in files::files_below(copy)?.iter().filter(|file| !wanted.contains(*file)) {
        files::remove(&copy.join(stale))?;
    }
    wanted.iter().try_for_each(|file| refresh(&source.tree.join(file), &copy.join(file)))
}

fn refresh(original: &Path, copy: &Path) -> Result<()> {
    if copy.is_file() && fs::read(copy)? == fs::read(original)? {
        return Ok(());
    }
    files::remove(copy)?;
    files::copy(original, copy)?;
    // Windows and macOS copy the old time too, and Ninja would take the file for unchanged.
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, 0x100); // FILE_WRITE_ATTRIBUTES
    Ok(options.read(true).open(copy)?.set_modified(SystemTime::now())?)
}

/// A source that calls into the CPU backend directly cannot link once that is a plugin.
pub fn supports_plugins(tree: &Path) -> Result<bool> {
    const DIRECT_CALLS: [&str; 2] = ["ggml_backend_cpu_init(", "ggml_graph_compute_with_ctx("];
    let mut sources: Vec<PathBuf> = files::entries(tree);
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
