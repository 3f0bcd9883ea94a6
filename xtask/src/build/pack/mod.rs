//! Writes a folder as a reproducible archive, whose bytes depend only on the files' names, contents
//! and executable bits.

mod compression;
mod input;
mod tarball;
mod zip;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;

use crate::formats::BundleRecord;
use crate::host::console::{Progress, Unit};
use crate::host::partial::Scratch;
use crate::host::{digest, files, parallel};
use crate::model::ArchiveFormat;

#[derive(Debug)]
pub struct Packed {
    pub size: u64,
    pub sha256: String,
    pub members: Vec<Member>,
}

#[derive(Debug)]
pub struct Member {
    /// Below the top folder, with forward slashes.
    pub path: String,
    pub size: u64,
    pub packed_size: u64,
}

/// Packs `folder` as the one top folder of `out`, whose name decides the format. A symlink is
/// replaced by what it points to.
pub fn folder(folder: &Path, out: &Path) -> Result<Packed> {
    folder_on(parallel::cores(), folder, out)
}

/// [`folder`] on a given number of threads, which changes nothing but the time it takes.
pub fn folder_on(threads: NonZeroUsize, folder: &Path, out: &Path) -> Result<Packed> {
    pack(threads, &input::list(folder, out)?, out)
}

/// [`folder`] for a staged bundle. Archives that share `deflated` compress a file only once.
pub(super) fn bundle(
    folder: &Path,
    out: &Path,
    record: &BundleRecord,
    deflated: Option<&Scratch>,
) -> Result<Packed> {
    let mut inputs = input::list(folder, out)?;
    for input in &mut inputs {
        let mut files = record.components.iter().flat_map(|component| &component.files);
        let recorded = files.find(|file| input.file_below_top() == Some(&file.path));
        input.shared =
            deflated.zip(recorded).map(|(folder, file)| folder.path().join(&file.sha256));
    }
    pack(parallel::cores(), &inputs, out)
}

fn pack(threads: NonZeroUsize, inputs: &[input::Input], out: &Path) -> Result<Packed> {
    let total = inputs.iter().map(|input| input.size).sum();
    let progress = Progress::new("packing", total, Unit::Bytes);
    let format = ArchiveFormat::of_name(&files::name(out));
    let packed_sizes = files::write_with(out, |file| match format {
        ArchiveFormat::Zip => zip::write(threads, inputs, file, &progress),
        ArchiveFormat::TarGz => tarball::write_gz(threads, inputs, file, &progress),
        ArchiveFormat::TarXz => tarball::write_xz(inputs, file, &progress),
    })?;
    let members = inputs.iter().zip(packed_sizes).filter_map(|(input, packed_size)| {
        Some(Member { path: input.file_below_top()?.to_owned(), size: input.size, packed_size })
    });
    let members = members.collect();
    Ok(Packed { size: out.metadata()?.len(), sha256: digest::sha256_file(out)?, members })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_another_archive_has_deflated_is_reused_and_changes_no_byte() {
        let scratch = Scratch::new().unwrap();
        let path = |name: &str| scratch.path().join(name);
        let packed = |top: &str, out: &str, step: u32, shared| {
            let text: String = (0..200_000).map(|line| format!("{:08}\n", line * step)).collect();
            files::write(&path(top).join("library"), text).unwrap();
            let mut inputs = input::list(&path(top), &path(out)).unwrap();
            inputs[0].shared = shared;
            pack(parallel::cores(), &inputs, &path(out)).unwrap()
        };
        for out in ["a.zip", "a.tar.gz"] {
            let first = packed("whole", out, 1, Some(path("hash")));
            let reused = packed("profile", out, 1, Some(path("hash")));
            assert_eq!(reused.sha256, packed("profile", out, 1, None).sha256);
            assert_ne!(reused.sha256, first.sha256);
            // Other content under the same hash shows that the deflated bytes were taken.
            let stale = packed("profile", out, 7, Some(path("hash")));
            assert_ne!(stale.sha256, packed("profile", out, 7, None).sha256);
        }
    }
}
