//! A bundle's paths, looked up as its own system would, whatever the host is.
//!
//! Paths are relative to the top folder, which is `""`, and use forward slashes.

use std::collections::BTreeMap;

use super::Os;

#[derive(Debug, Default)]
pub struct Tree {
    nodes: BTreeMap<String, Node>,
    by_lower_case: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    Folder,
    File { size: u64 },
    Symlink { target: String },
}

/// Linux gives up after this many in one path.
const MOST_SYMLINKS: usize = 40;

impl Tree {
    /// Also adds the folders above `path`.
    pub fn insert(&mut self, path: &str, node: Node) {
        let folders = path.match_indices('/').map(|(end, _)| (&path[..end], Node::Folder));
        for (path, node) in folders.chain([(path, node)]) {
            if !self.nodes.contains_key(path) {
                self.by_lower_case.insert(path.to_lowercase(), path.to_owned());
                self.nodes.insert(path.to_owned(), node);
            }
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.nodes.iter().map(|(path, node)| (path.as_str(), node))
    }

    pub fn node(&self, path: &str) -> Option<&Node> {
        self.nodes.get(path)
    }

    /// Every file with its size, in order.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        self.nodes.keys().filter_map(|path| Some((path.as_str(), self.size(path)?)))
    }

    /// `None` for anything but a file.
    pub fn size(&self, path: &str) -> Option<u64> {
        match self.nodes.get(path)? {
            Node::File { size } => Some(*size),
            Node::Folder | Node::Symlink { .. } => None,
        }
    }

    /// The file that `relative` leads to from `folder`.
    pub fn find_file(&self, os: Os, folder: &str, relative: &str) -> Option<&str> {
        self.find(os, folder, relative).filter(|path| self.size(path).is_some())
    }

    /// The file or folder that `relative` leads to from `folder`, by way of any symlinks.
    pub fn find(&self, os: Os, folder: &str, relative: &str) -> Option<&str> {
        let start = join(folder, relative);
        let mut steps: Vec<&str> = start.rsplit('/').collect();
        let mut here = "";
        let mut symlinks = 0;
        while let Some(step) = steps.pop() {
            here = match step {
                _ if self.size(here).is_some() => return None,
                "" | "." => here,
                ".." if here.is_empty() => return None,
                ".." => folder_of(here),
                name => match self.entry(os, &join(here, name))? {
                    (_, Node::Symlink { target }) => {
                        symlinks += 1;
                        if symlinks > MOST_SYMLINKS || target.starts_with('/') {
                            return None;
                        }
                        steps.extend(target.rsplit('/'));
                        here
                    }
                    (path, _) => path,
                },
            };
        }
        Some(here)
    }

    /// A Mac's disk may tell cases apart, so only Windows is trusted not to.
    fn entry(&self, os: Os, path: &str) -> Option<(&String, &Node)> {
        self.nodes.get_key_value(path).or_else(|| match os {
            Os::Windows => self.nodes.get_key_value(self.by_lower_case.get(&path.to_lowercase())?),
            Os::Linux | Os::Macos => None,
        })
    }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn join(folder: &str, relative: &str) -> String {
    if folder.is_empty() { relative.to_owned() } else { format!("{folder}/{relative}") }
}

/// A library's lower-case name, less its folder, `lib` and everything from the first dot.
pub fn library_stem(name: &str) -> String {
    let name = file_name(name).to_lowercase();
    let name = name.strip_prefix("lib").unwrap_or(&name);
    name.split('.').next().unwrap_or(name).to_owned()
}
