//! A file's bytes, paged in on demand, since one vendor library can be a gigabyte.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use memmap2::Mmap;

#[derive(Clone, Debug)]
pub struct Mapped(Arc<Mmap>);

impl Mapped {
    pub fn open(path: &Path) -> Result<Self> {
        (File::open(path).and_then(|file| Self::of(&file)))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn of(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes must not change while they are mapped. These are finished bundles,
        // installed SDKs and private temporary files, to which nothing writes.
        unsafe { Mmap::map(file) }.map(Arc::new).map(Self)
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
