//! What Python or Node.js supplies to the extension modules that it loads.

use std::collections::BTreeMap;

use crate::binary::Binary;
use crate::model::tree::{Node, Tree, library_stem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpreter {
    Python,
    Node,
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
        match self {
            // Python for Windows comes with the Visual C runtime, and manylinux promises zlib.
            Self::Python => {
                stem.starts_with("python3")
                    || ["vcruntime140", "vcruntime140_1", "z"].contains(&&*stem)
            }
            Self::Node => stem == "node",
        }
    }

    pub fn has_symbol(self, name: &str) -> bool {
        let prefixes: &[&str] = match self {
            Self::Python => &["Py", "_Py"],
            Self::Node => &["napi_", "node_", "uv_"],
        };
        prefixes.iter().any(|prefix| name.starts_with(prefix))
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
