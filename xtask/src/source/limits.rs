//! How large a source may be, so that a mistaken or crafted one cannot fill the disk or the memory.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use crate::host::files;
use crate::host::unpack::{self, Rationed};

/// Real trees have 200 to 400 MB.
const MOST_BYTES: u64 = 1 << 30;
const MOST_MEMBERS: usize = 50_000;
const LONGEST_PATH: usize = 1024;
/// An archive may inflate to this many times its size, or to [`BYTES_AT_ANY_RATIO`].
const LARGEST_RATIO: u64 = 100;
const BYTES_AT_ANY_RATIO: u64 = 256 << 20;
/// The tar library reads a member's long name and attributes into memory.
const LARGEST_TAR_HEADER: u64 = 64 << 10;
pub const LARGEST_LABEL: u64 = 16 << 20;

/// Counts the files and folders of one source.
#[derive(Default)]
pub struct Limits {
    archive_size: Option<u64>,
    bytes: u64,
    members: usize,
    paths: HashSet<PathBuf>,
}

impl Limits {
    pub fn admit(&mut self, path: &Path, size: u64) -> Result<()> {
        let length = path.as_os_str().len();
        ensure!(
            length <= LONGEST_PATH,
            "the source has a path of {length} bytes, past the limit of {LONGEST_PATH}"
        );
        // An archive need not list the folders that unpacking creates.
        let new_paths = path.ancestors().take_while(|path| self.paths.insert(path.into())).count();
        self.members += new_paths.max(1);
        self.bytes = self.bytes.saturating_add(size);
        let most_bytes = self.archive_size.map_or(MOST_BYTES, |size| {
            size.saturating_mul(LARGEST_RATIO).clamp(BYTES_AT_ANY_RATIO, MOST_BYTES)
        });
        let path = path.display();
        ensure!(
            self.members <= MOST_MEMBERS,
            "at {path}, the source passes the limit of {MOST_MEMBERS} files and folders; take out \
             what no build needs"
        );
        ensure!(
            self.bytes <= most_bytes,
            "at {path}, the source passes the limit of {}{}; take out what no build needs",
            HumanBytes(most_bytes),
            if most_bytes < MOST_BYTES { " for an archive of its size" } else { "" }
        );
        Ok(())
    }
}

/// Reads through an archive without writing anything.
pub fn check_archive(archive: &Path) -> Result<()> {
    let file = File::open(archive)?;
    let mut limits = Limits { archive_size: Some(file.metadata()?.len()), ..Limits::default() };
    let name = files::name(archive).to_lowercase();
    if name.ends_with(".zip") || name.ends_with(".whl") {
        let mut zip = zip::ZipArchive::new(BufReader::new(file))?;
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            let size = member.size();
            limits.admit(Path::new(&*String::from_utf8_lossy(member.name_raw())), size)?;
            let inflated = io::copy(&mut member.take(size + 1), &mut io::sink())?;
            ensure!(inflated == size, "a member does not have its stated size of {size} bytes");
        }
        return Ok(());
    }
    let allowance = Cell::new(LARGEST_TAR_HEADER);
    let stream = unpack::decompress(&name, BufReader::new(file))?;
    for member in tar::Archive::new(Rationed { stream, allowance: &allowance }).entries()? {
        let limit = HumanBytes(LARGEST_TAR_HEADER);
        ensure!(allowance.get() > 0, "a member's header passes the limit of {limit}");
        let member = member?;
        limits.admit(&member.path()?, member.size())?;
        allowance.set(member.size() + LARGEST_TAR_HEADER);
    }
    Ok(())
}
