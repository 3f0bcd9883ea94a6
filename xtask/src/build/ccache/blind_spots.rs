//! Covers the two ways in which an object can change although ccache's own key stays the same.
//!
//! ccache's key holds the files that the compiler reported reading. A compiler reports neither the
//! files that it looked for in vain, nor those that its assembler embeds. So each object's key also
//! gets the names of all files in the folders that its command mentions. An object is never taken
//! from the cache if those names cannot cover what it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem;
use walkdir::WalkDir;

use crate::binary::Mapped;
use crate::host::{digest, files};

/// The directives with which inline assembly reads a file.
const EMBEDDING_DIRECTIVES: [&str; 3] = ["incbin", "INCBIN", r#".include \""#];
/// CMake's own records, whose names differ from run to run and which nothing includes.
const CMAKE_FOLDERS: [&str; 2] = ["CMakeFiles", ".cmake"];

/// The files that a compiler could find below the roots: the source, the downloads and the build.
pub struct FileNames {
    roots: Vec<PathBuf>,
    by_area: BTreeMap<Area, BTreeSet<String>>,
}

/// A folder directly below a root, such as the source's `ggml`. Keys are no finer than this,
/// because `#include "../name"` is common within such a folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Area {
    /// A position in `roots`.
    root: usize,
    /// The first word of the folder's name, since a space may end a path in a command. Empty for
    /// the whole root.
    top: String,
}

impl Area {
    fn of(root: usize, relative: &str) -> Self {
        let top = relative.split(['/', ' ']).next().unwrap_or_default();
        Self { root, top: top.to_lowercase() }
    }

    fn contains(&self, other: &Self) -> bool {
        self.root == other.root && (self.top.is_empty() || self.top == other.top)
    }
}

/// The areas in which one object's compiler searches.
pub struct SearchPath(BTreeSet<Area>);

impl FileNames {
    /// `generated` are the files that the build will make later, as absolute paths.
    pub fn list(roots: Vec<PathBuf>, generated: &[PathBuf]) -> Result<Self> {
        let mut by_area: BTreeMap<Area, BTreeSet<String>> = BTreeMap::new();
        for (index, root) in roots.iter().enumerate() {
            let mut paths = generated.to_vec();
            for entry in WalkDir::new(root) {
                let entry = entry?;
                if !entry.file_type().is_dir() {
                    paths.push(entry.into_path());
                }
            }
            for relative in paths.iter().filter_map(|path| path.strip_prefix(root).ok()) {
                if !relative.iter().any(|part| CMAKE_FOLDERS.iter().any(|name| part == *name)) {
                    let name = files::slashed(relative);
                    by_area.entry(Area::of(index, &name)).or_default().insert(name);
                }
            }
        }
        Ok(Self { roots, by_area })
    }

    /// The files that have appeared since this list was made, as the build does not announce them all.
    pub fn late_files(&self) -> Result<Vec<PathBuf>> {
        let mut late = Vec::new();
        for (area, names) in Self::list(self.roots.clone(), &[])?.by_area {
            let is_late =
                |name: &&String| self.by_area.get(&area).is_none_or(|known| !known.contains(*name));
            late.extend(names.iter().filter(is_late).map(|name| self.roots[area.root].join(name)));
        }
        Ok(late)
    }

    /// `source` is the file that `command` compiles.
    pub fn search_path(&self, command: &str, source: &Path) -> SearchPath {
        // The source's own folder is searched first, although no flag names it.
        let folder = source.parent().unwrap_or(source).display();
        let text = format!("{command} {folder}").replace('\\', "/").to_lowercase();
        let mut areas = BTreeSet::new();
        for (index, root) in self.roots.iter().enumerate() {
            for rest in text.split(&files::slashed(root).to_lowercase()).skip(1) {
                let path = rest.split([' ', '"']).next().unwrap_or_default();
                let path = files::slashed(&files::without_dots(Path::new(path)));
                areas.insert(Area::of(index, path.trim_start_matches('/')));
            }
        }
        SearchPath(areas)
    }

    /// Changes whenever a file appears in, or goes from, a folder of the search path.
    pub fn key(&self, SearchPath(areas): &SearchPath) -> String {
        let mut text = String::new();
        for (area, names) in &self.by_area {
            if areas.iter().any(|searched| searched.contains(area)) {
                text.extend(names.iter().map(|name| format!("{} {name}\n", area.root)));
            }
        }
        digest::sha256(text.as_bytes())[..16].to_owned()
    }

    /// Whether the key of an object that read `file` would notice a new file beside `file`.
    pub fn covers(&self, SearchPath(areas): &SearchPath, file: &Path) -> bool {
        self.roots.iter().enumerate().all(|(index, root)| {
            let Ok(relative) = file.strip_prefix(root) else { return true };
            let area = Area::of(index, &files::slashed(relative));
            areas.iter().any(|searched| searched.contains(&area))
        })
    }
}

/// Whether the code embeds a file, or asks whether one exists in a folder further up.
pub fn has_hidden_inputs(source_file: &Path) -> Result<bool> {
    let code = Mapped::open(source_file)?;
    let has = |text: &str| memmem::find(&code, text.as_bytes()).is_some();
    let may_look_up = memmem::find_iter(&code, b"__has_include").any(|start| {
        let line = code[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        memmem::find(line, b"../").is_some()
    });
    Ok(may_look_up || EMBEDDING_DIRECTIVES.into_iter().any(has))
}
