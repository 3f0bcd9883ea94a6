//! What Python or Node.js supplies to the extension modules that it loads.

use std::collections::BTreeMap;

use super::hosts::HOSTS;
use crate::binary::Binary;
use crate::host::text::starts_with_any;
use crate::model::tree::{Node, Tree, library_stem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpreter {
    Python,
    Node,
}

/// Its table in `hosts.toml`.
#[derive(serde::Deserialize)]
pub(super) struct Supplies {
    libraries: Vec<String>,
    library_prefixes: Vec<String>,
    symbol_prefixes: Vec<String>,
}

impl Interpreter {
    pub fn of(is_wheel: bool, binaries: &BTreeMap<&str, &Binary>) -> Option<Self> {
        let has = |endings: &[&str]| {
            binaries.keys().any(|path| endings.iter().any(|it| path.ends_with(it)))
        };
        if is_wheel || has(&[".pyd", ".abi3.so", "-linux-gnu.so", "-darwin.so"]) {
            Some(Self::Python)
        } else {
            has(&[".node"]).then_some(Self::Node)
        }
    }

    pub fn has_library(self, name: &str) -> bool {
        let stem = library_stem(name);
        let Supplies { libraries, library_prefixes, .. } = self.supplies();
        libraries.contains(&stem) || starts_with_any(&stem, library_prefixes)
    }

    pub fn has_symbol(self, name: &str) -> bool {
        starts_with_any(name, &self.supplies().symbol_prefixes)
    }

    fn supplies(self) -> &'static Supplies {
        if self == Self::Python { &HOSTS.python } else { &HOSTS.node }
    }

    /// The folders that a repaired wheel adds to Windows' search when it is imported.
    pub fn dll_folders(self, tree: &Tree) -> impl Iterator<Item = &str> {
        let is_added = move |path: &str| {
            self == Self::Python && (path.ends_with(".libs") || path.ends_with("/platlib"))
        };
        tree.nodes()
            .filter(move |(path, node)| **node == Node::Folder && is_added(path))
            .map(|(path, _)| path)
    }
}
