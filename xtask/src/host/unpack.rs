//! Extracts source and toolchain archives.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};

use super::files;
use crate::mistake;

/// Extracts into `folder`. Both archive libraries refuse names that would leave it.
pub fn archive(archive: &Path, folder: &Path) -> Result<()> {
    extract(archive, folder).with_context(|| format!("cannot unpack {}", archive.display()))
}

fn extract(archive: &Path, folder: &Path) -> Result<()> {
    let reader = BufReader::with_capacity(1 << 20, File::open(archive)?);
    let name = files::name(archive).to_lowercase();
    match name.rsplit('.').next() {
        Some("gz" | "tgz" | "crate") => {
            tar::Archive::new(flate2::bufread::MultiGzDecoder::new(reader)).unpack(folder)?;
        }
        Some("xz") => tar::Archive::new(lzma_rust2::XzReader::new(reader, true)).unpack(folder)?,
        Some("tar") => tar::Archive::new(reader).unpack(folder)?,
        Some("zip" | "whl") => zip::ZipArchive::new(reader)?.extract(folder)?,
        _ => return Err(mistake!("expected a .tar.gz, .tar.xz, .tar, .crate or .zip file")),
    }
    Ok(())
}
