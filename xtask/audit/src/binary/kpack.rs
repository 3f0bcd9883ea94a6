//! ROCm's split libraries: the marker left in a library, and the archive that holds its kernels.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{fields, zstd};

pub const MAGIC: &[u8] = b"KPAK";
/// The magic, the format version and the offset of the table.
const HEADER_SIZE: u64 = 16;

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
    toc: BTreeMap<String, BTreeMap<String, Entry>>,
    compression_scheme: Option<String>,
    /// Where each kernel lies, if they are not compressed.
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
}

#[derive(Debug, Deserialize)]
struct Entry {
    /// Which of the archive's kernels it is.
    ordinal: u64,
}

#[derive(Debug, Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

impl KpackIndex {
    pub fn parse(archive: &[u8]) -> Result<Self> {
        ensure!(archive.starts_with(MAGIC), "it does not start with KPAK");
        let version = fields::u32_at(archive, 4)?;
        ensure!(version == 1, "its format version is {version}, and only 1 is known");
        let kernels = fields::slice(archive, 0, fields::u64_at(archive, 8)?)?;
        let index: Self = decode(&archive[kernels.len()..]).context("its table of contents")?;
        let count = index.count_kernels(kernels).context("its kernels")?;
        for (key, by_target) in &index.toc {
            let is_inside = by_target.values().all(|entry| entry.ordinal < count);
            ensure!(is_inside, "its entry {key} is not among the {count} kernels that it holds");
        }
        Ok(index)
    }

    /// Checks that each lies in `kernels`, which is the archive up to its table.
    fn count_kernels(&self, kernels: &[u8]) -> Result<u64> {
        match self.compression_scheme.as_deref() {
            None | Some("none") => {
                for Blob { offset, size } in &self.blobs {
                    ensure!(!fields::range(kernels, *offset, *size)?.is_empty(), "one is empty");
                    ensure!(*offset >= HEADER_SIZE, "one lies in the archive's header");
                }
                Ok(self.blobs.len() as u64)
            }
            Some("zstd-per-kernel") => {
                count_frames(fields::slice(kernels, self.zstd_offset, self.zstd_size)?)
            }
            Some(other) => bail!("their compression scheme {other} is unknown"),
        }
    }

    /// The library of each entry, as its marker names it.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.toc.keys().map(|key| key.rsplit_once('#').map_or(&**key, |(library, _)| library))
    }

    /// The targets for which the archive has kernels of this library.
    pub fn targets_of(&self, kernel_name: &str) -> impl Iterator<Item = &str> {
        let entries = self.kernel_names().zip(self.toc.values());
        let own = entries.filter(move |(library, _)| *library == kernel_name);
        own.flat_map(|(_, by_target)| by_target.keys().map(String::as_str))
    }
}

/// Compressed kernels are a count, then a length and a zstd frame for each.
fn count_frames(bytes: &[u8]) -> Result<u64> {
    let count = fields::u32_at(bytes, 0)?.into();
    let mut position = 4;
    for ordinal in 0..count {
        let frame = fields::slice(bytes, position + 4, fields::u32_at(bytes, position)?.into())?;
        ensure!(frame.starts_with(zstd::MAGIC), "number {ordinal} is not a zstd frame");
        position += 4 + frame.len() as u64;
    }
    Ok(count)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    // Real tables nest five deep, and each level takes stack.
    deserializer.set_max_depth(32);
    Ok(T::deserialize(&mut deserializer)?)
}
