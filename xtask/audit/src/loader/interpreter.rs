//! What Python or Node.js supplies to the extension modules that it loads.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::hosts::HOSTS;
use crate::binary::Binary;
use crate::host::text::starts_with_any;
use crate::model::tree::{Node, Tree, library_stem};

/// One of the `[[interpreters]]` of `hosts.toml`.
#[derive(Deserialize)]
pub struct Interpreter {
    endings: Vec<String>,
    libraries: Vec<String>,
    library_prefixes: Vec<String>,
    symbol_prefixes: Vec<String>,
    dll_folder_endings: Vec<String>,
}

impl Interpreter {
    /// The interpreter for which the bundle of this name is meant.
    pub fn of(name: &str, binaries: &BTreeMap<&str, &Binary>) -> Option<&'static Self> {
        let names = || binaries.keys().chain([&name]);
        HOSTS.interpreters.iter().find(|known| names().any(|name| known.imports(name)))
    }

    pub fn imports(&self, path: &str) -> bool {
        ends_with_any(path, &self.endings)
    }

    pub fn has_library(&self, name: &str) -> bool {
        let stem = library_stem(name);
        self.libraries.contains(&stem) || starts_with_any(&stem, &self.library_prefixes)
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        starts_with_any(name, &self.symbol_prefixes)
    }

    pub fn dll_folders<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = &'a str> {
        let folders = tree.nodes().filter(|(_, node)| **node == Node::Folder);
        folders.map(|(path, _)| path).filter(|path| ends_with_any(path, &self.dll_folder_endings))
    }
}

fn ends_with_any(name: &str, endings: &[String]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
