//! Writes a folder as a reproducible archive. A zip or tar.gz is written on every core, in one pass.
//!
//! Files are cut into chunks at fixed offsets. Threads deflate the chunks independently, and one
//! writer joins them in order and hashes what it writes. The bytes therefore depend on the names,
//! contents and executable bits alone.

mod archive;
mod cache;
mod chunk;
mod gzip;
mod input;
mod tarball;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};

use self::archive::ZipWriter;
pub(super) use self::cache::ChunkCache;
use self::chunk::{Chunk, Method};
use self::gzip::TarGzWriter;
use self::input::Input;
use crate::formats::BundleRecord;
use crate::host::console::{Progress, Unit};
use crate::host::{files, parallel, process};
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

/// An archive format that is put together from chunks.
trait Container {
    /// Writes one member and returns the size of its data in the archive.
    fn add(
        &mut self,
        input: &Input,
        method: Method,
        chunks: impl Iterator<Item = Result<Chunk>>,
    ) -> Result<u64>;

    /// Returns the archive's size and SHA-256.
    fn finish(self) -> Result<(u64, String)>;
}

/// Packs `folder` as the one top folder of `out`, whose name decides the format. A symlink is
/// replaced by what it points to.
pub fn folder(folder: &Path, out: &Path) -> Result<Packed> {
    folder_on(parallel::cores(), folder, out)
}

/// [`folder`] on a given number of threads, which changes nothing but the time it takes.
pub fn folder_on(threads: NonZeroUsize, folder: &Path, out: &Path) -> Result<Packed> {
    Packer { threads, cache: None, hashes: HashMap::new() }.pack(folder, out)
}

/// [`folder`] for a staged bundle. A file that `cache` has seen, by its hash in `record`, is not
/// deflated again.
pub(super) fn bundle(
    folder: &Path,
    out: &Path,
    record: &BundleRecord,
    cache: Option<&ChunkCache>,
) -> Result<Packed> {
    let files = record.components.iter().flat_map(|component| &component.files);
    let hashes = files.map(|file| (&*file.path, &*file.sha256)).collect();
    Packer { threads: parallel::cores(), cache, hashes }.pack(folder, out)
}

struct Packer<'a> {
    threads: NonZeroUsize,
    cache: Option<&'a ChunkCache>,
    /// By path below the top folder.
    hashes: HashMap<&'a str, &'a str>,
}

impl Packer<'_> {
    fn pack(&self, folder: &Path, out: &Path) -> Result<Packed> {
        let inputs = input::list(folder, out)?;
        files::write_with(out, |file| match ArchiveFormat::of_name(&files::name(out)) {
            ArchiveFormat::Zip => self.fill(ZipWriter::new(file), &inputs),
            ArchiveFormat::TarGz => self.fill(TarGzWriter::new(file)?, &inputs),
            ArchiveFormat::TarXz => tarball::write_xz(&inputs, file),
        })
    }

    fn fill(&self, mut archive: impl Container, inputs: &[Input]) -> Result<Packed> {
        let methods =
            parallel::map(self.threads, inputs.iter(), chunk::choose_method, |methods| {
                methods.collect::<Result<Vec<Method>>>()
            })?;
        let jobs = (inputs.iter().zip(&methods)).flat_map(|(input, &method)| {
            chunk::ranges(input).map(move |range| (input, method, range))
        });
        let encode = |(input, method, range)| self.encode(input, method, range);
        let progress = Progress::new("packing", inputs.iter().map(|it| it.size).sum(), Unit::Bytes);

        parallel::map(self.threads, jobs, encode, |chunks| {
            let mut members = Vec::new();
            for (input, &method) in inputs.iter().zip(&methods) {
                let own_chunks = chunks.take(chunk::ranges(input).count());
                let packed_size = archive.add(input, method, watched(&progress, own_chunks))?;
                if let Some(path) = input.file_below_top() {
                    members.push(Member { path: path.to_owned(), size: input.size, packed_size });
                }
            }
            let (size, sha256) = archive.finish()?;
            Ok(Packed { size, sha256, members })
        })
    }

    fn encode(&self, input: &Input, method: Method, range: Range<u64>) -> Result<Chunk> {
        let sha256 = input.file_below_top().and_then(|path| self.hashes.get(path));
        let (Some(cache), Some(&sha256), Method::Deflated) = (self.cache, sha256, method) else {
            return chunk::encode(input, method, range);
        };
        let (start, level) = (range.start, chunk::level(input).level());
        let key = cache::Key { file_sha256: sha256.to_owned(), start, level };
        cache.get_or(key, || chunk::encode(input, method, range))
    }
}

fn watched(
    progress: &Progress,
    chunks: impl Iterator<Item = Result<Chunk>>,
) -> impl Iterator<Item = Result<Chunk>> {
    chunks.map(|chunk| {
        ensure!(!process::was_interrupted(), "interrupted");
        chunk.inspect(|chunk| progress.advance(chunk.input_size))
    })
}
