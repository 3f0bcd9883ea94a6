//! ROCm's split libraries: the marker left in a library, and the archive that holds its kernels.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::fields;

pub const MAGIC: &[u8] = b"KPAK";

/// Says where a split library's kernels went.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct KpackMarker {
    /// Relative to the library's folder. [`Self::TARGET`] stands for the GPU target.
    #[serde(rename = "kpack_search_paths")]
    pub search_paths: Vec<String>,
    /// The library's key in an archive. Its name on disk plays no part.
    pub kernel_name: String,
}

impl KpackMarker {
    pub const TARGET: &str = "@GFXARCH@";

    pub fn parse(section: &[u8]) -> Result<Self> {
        decode(section).context("its kpack marker cannot be read")
    }
}

/// An archive's table of contents.
#[derive(Debug, Deserialize)]
pub struct KpackIndex {
    #[serde(rename = "gfx_arches")]
    pub targets: Vec<String>,
    /// By `<kernel_name>#<n>`, then by target.
    toc: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
}

impl KpackIndex {
    pub fn parse(archive: &[u8]) -> Result<Self> {
        ensure!(archive.starts_with(MAGIC), "it does not start with KPAK");
        let version = fields::u32_at(archive, 4)?;
        ensure!(version == 1, "its format version is {version}, and only 1 is known");
        let kernels = fields::slice(archive, 0, fields::u64_at(archive, 8)?)?;
        let index: Self = decode(&archive[kernels.len()..]).context("its table of contents")?;
        fields::range(kernels, index.zstd_offset, index.zstd_size).context("its kernels")?;
        Ok(index)
    }

    /// The targets for which the archive has kernels of this library.
    pub fn targets_of<'a>(&'a self, kernel_name: &'a str) -> impl Iterator<Item = &'a str> {
        let library = |key: &'a str| key.rsplit_once('#').map_or(key, |(library, _)| library);
        let entries = self.toc.iter().filter(move |(key, _)| library(key) == kernel_name);
        entries.flat_map(|(_, by_target)| by_target.keys().map(String::as_str))
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    // Real tables nest five deep, and each level takes stack.
    deserializer.set_max_depth(32);
    Ok(T::deserialize(&mut deserializer)?)
}
