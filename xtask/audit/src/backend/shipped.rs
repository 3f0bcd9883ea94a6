//! A finished bundle, as the gate shows it to a backend's own checks.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::binary::{Binary, Mapped};
use crate::model::Promise;
use crate::model::tree::{Tree, library_stem};

pub struct Shipped<'a> {
    /// Of the archive or folder.
    pub name: &'a str,
    pub promise: &'a Promise,
    /// Whether a record or a leg states the promise.
    pub is_ours: bool,
    pub tree: &'a Tree,
    /// The project's own programs, or its library.
    pub products: &'a [&'a str],
    /// The binaries that those load.
    pub loaded: &'a BTreeMap<&'a str, &'a Binary>,
    /// The contents of binaries, kernel files and shader sources.
    pub bytes: &'a BTreeMap<String, Mapped>,
}

impl<'a> Shipped<'a> {
    pub fn find_file(&self, folder: &str, relative: &str) -> Option<&'a str> {
        self.tree.find_file(self.promise.os, folder, relative)
    }

    /// Empty for a file whose contents the gate did not keep.
    pub fn read(&self, path: &str) -> &'a [u8] {
        self.bytes.get(path).map_or(&[], |bytes| bytes)
    }
}

/// One binary of a bundle.
#[derive(Clone, Copy)]
pub struct ShippedFile<'a> {
    pub path: &'a str,
    pub binary: &'a Binary,
    pub image: &'a [u8],
}

impl ShippedFile<'_> {
    pub fn contains(&self, bytes: impl AsRef<[u8]>) -> bool {
        memmem::find(self.image, bytes.as_ref()).is_some()
    }

    /// Whether it links a library whose stem starts with `prefix`.
    pub fn links(&self, prefix: &str) -> bool {
        self.binary.needs.iter().any(|need| library_stem(&need.name).starts_with(prefix))
    }
}
