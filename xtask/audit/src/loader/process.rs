//! Works out what a loader would load for a program: breadth first, and each name once.
//!
//! The host is a clean one. It has no `LD_LIBRARY_PATH`, and nothing but what [`provider`] lists.

use std::collections::BTreeMap;

use super::{Interpreter, Provider, dlopened, provider};
use crate::backend::{self, Dlopened};
use crate::binary::{Binary, Kind, Linkage};
use crate::model::tree::{Tree, file_name, folder_of};
use crate::model::{Arch, Os};

/// What a loader can see.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub os: Os,
    pub arch: Arch,
    pub tree: &'a Tree,
    pub binaries: &'a BTreeMap<&'a str, &'a Binary>,
    /// Set for a bundle of extension modules.
    pub interpreter: Option<&'static Interpreter>,
}

#[derive(Clone)]
pub struct Process<'a> {
    pub world: World<'a>,
    /// In load order, so the first is the program.
    pub images: Vec<Image<'a>>,
    /// A name that has been loaded answers later requests without a search.
    loaded_names: BTreeMap<String, Outcome<'a>>,
}

/// A bundled file in a process.
#[derive(Clone)]
pub struct Image<'a> {
    pub path: &'a str,
    pub binary: &'a Binary,
    pub bindings: Vec<Binding<'a>>,
    /// The folder in which it was found, which for a symlink is not the folder of `path`.
    pub(super) origin: &'a str,
    /// The image whose rpath it inherits. Nothing is inherited across `dlopen`.
    pub(super) loader: Option<usize>,
}

/// One request for a library, and what came of it.
#[derive(Clone, Debug)]
pub struct Binding<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub outcome: Outcome<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<'a> {
    /// An index into [`Process::images`].
    Bundled(usize),
    /// Not in the bundle, but of a kind that a host may have.
    Host(Provider),
    /// The search ended at this file, which is no library for this system.
    Unusable(&'a str),
    Missing,
}

impl<'a> Process<'a> {
    /// Starts the program at `path`. A library is taken as opened by a program that adds nothing.
    pub fn start(world: World<'a>, path: &str) -> Self {
        let mut process = Self { world, images: Vec::new(), loaded_names: BTreeMap::new() };
        process.open(path);
        process
    }

    /// Opens a bundled binary by its path, as ggml does with a plugin.
    pub fn open(&mut self, path: &str) {
        let Some((path, binary)) = self.world.binaries.get_key_value(path) else { return };
        let mut next = self.images.len();
        self.add(path, binary, folder_of(path), None);
        let mut next_opener = next;
        // Code runs, and opens further libraries, only after all that is linked has been loaded.
        while next_opener < self.images.len() {
            if next < self.images.len() {
                self.bind_needs(next);
                next += 1;
            } else {
                self.bind_dlopened(next_opener);
                next_opener += 1;
            }
        }
    }

    fn bind_needs(&mut self, requester: usize) {
        for need in &self.images[requester].binary.needs {
            let outcome = self.load(requester, &need.name, Some(requester));
            let binding = Binding { name: &need.name, linkage: need.linkage, outcome };
            self.images[requester].bindings.push(binding);
        }
    }

    fn bind_dlopened(&mut self, opener: usize) {
        let World { os, binaries, .. } = self.world;
        let path = self.images[opener].path;
        let mut libraries = Vec::from_iter(dlopened(os, path));
        // An opener that is no file of the bundle is part of another library of the runtime.
        if provider(os, path) == Provider::GpuRuntime {
            let has_opener = |library: &Dlopened| {
                binaries.keys().any(|path| file_name(path).starts_with(library.opener))
            };
            let all = backend::ALL.iter().flat_map(|backend| backend.libraries.dlopened);
            libraries.extend(all.filter(|library| {
                library.os == os && library.optional_for.is_some() && !has_opener(library)
            }));
        }
        for library in libraries {
            let bundled_names = self.world.tree.nodes().map(|(path, _)| file_name(path));
            let versions = Vec::from_iter(
                bundled_names.filter(|name| name.to_lowercase().starts_with(library.any_version)),
            );
            // A library that is optional may be left out, but one that ships must load.
            let other_names = match library.optional_for {
                Some(_) if versions.is_empty() => continue,
                Some(_) => Vec::new(),
                None => versions,
            };
            let found = [library.name].into_iter().chain(other_names).find_map(|name| {
                let outcome = self.load(opener, name, None);
                matches!(outcome, Outcome::Bundled(_)).then_some((name, outcome))
            });
            let (name, outcome) =
                found.unwrap_or_else(|| (library.name, self.load(opener, library.name, None)));
            let binding = Binding { name, linkage: Linkage::OpenedAtRunTime, outcome };
            self.images[opener].bindings.push(binding);
        }
    }

    fn load(&mut self, requester: usize, name: &str, loader: Option<usize>) -> Outcome<'a> {
        let key = self.key(name);
        if let Some(outcome) = key.as_ref().and_then(|key| self.loaded_names.get(key)) {
            return outcome.clone();
        }
        let outcome = match (self.world.os, provider(self.world.os, name)) {
            // API sets and known DLLs come before the program's folder.
            (Os::Windows, Provider::System) => Outcome::Host(Provider::System),
            (_, Provider::Bundle) => self.search(requester, name, loader).unwrap_or_else(|| {
                let is_supplied =
                    self.world.interpreter.is_some_and(|interpreter| interpreter.has_library(name));
                if is_supplied { Outcome::Host(Provider::System) } else { Outcome::Missing }
            }),
            (_, other) => self.search(requester, name, loader).unwrap_or(Outcome::Host(other)),
        };
        if let (Some(key), Outcome::Bundled(_) | Outcome::Host(_)) = (key, &outcome) {
            self.loaded_names.insert(key, outcome.clone());
        }
        outcome
    }

    fn search(
        &mut self,
        requester: usize,
        name: &str,
        loader: Option<usize>,
    ) -> Option<Outcome<'a>> {
        let World { os, arch, tree, binaries, .. } = self.world;
        // Windows searches a library's folder only while it loads that library's imports.
        if os == Os::Windows && loader.is_none() && self.images[0].binary.kind == Kind::Library {
            return None;
        }
        for candidate in self.candidates(requester, name) {
            let Some(path) = tree.find_file(os, "", &candidate) else { continue };
            let origin = tree.find(os, "", folder_of(&candidate))?;
            match binaries.get(path) {
                // A Windows program can export functions to the DLLs that it loads.
                Some(binary)
                    if binary.runs_on(os, arch)
                        && (binary.kind == Kind::Library || os == Os::Windows) =>
                {
                    return Some(Outcome::Bundled(self.add(path, binary, origin, loader)));
                }
                // The search passes over a library for another processor.
                Some(binary) if binary.os == os && !binary.runs_on(os, arch) => {}
                _ => return Some(Outcome::Unusable(path)),
            }
        }
        None
    }

    fn add(
        &mut self,
        path: &'a str,
        binary: &'a Binary,
        origin: &'a str,
        loader: Option<usize>,
    ) -> usize {
        if let Some(index) = self.images.iter().position(|image| image.path == path) {
            return index;
        }
        let index = self.images.len();
        self.images.push(Image { path, binary, bindings: Vec::new(), origin, loader });
        if let Some(key) = binary.install_name.as_ref().and_then(|name| self.key(name)) {
            self.loaded_names.entry(key).or_insert(Outcome::Bundled(index));
        }
        index
    }

    /// `None` for a name that means another file to each requester.
    fn key(&self, name: &str) -> Option<String> {
        match self.world.os {
            Os::Windows => Some(name.to_lowercase()),
            Os::Linux => (!name.contains('/')).then(|| name.to_owned()),
            Os::Macos => name.starts_with("@rpath/").then(|| name.to_owned()),
        }
    }
}
