//! Writes a folder as a reproducible archive. A zip or tar.gz is written on every core, in one pass.
//!
//! Files are cut into chunks at fixed offsets. Threads deflate the chunks independently, and one
//! writer joins them in order and hashes what it writes. The bytes therefore depend on the names,
//! contents and executable bits alone.

mod archive;
mod chunk;
mod gzip;
mod input;
mod tarball;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};

use self::archive::{Method, ZipWriter};
use self::chunk::Chunk;
use self::input::Input;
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

/// Packs `folder` as the one top folder of `out`, whose name decides the format. A symlink is replaced by what it points to.
pub fn folder(folder: &Path, out: &Path) -> Result<Packed> {
    folder_on(parallel::cores(), folder, out)
}

/// [`folder`] on a given number of threads, which changes nothing but the time it takes.
pub fn folder_on(threads: NonZeroUsize, folder: &Path, out: &Path) -> Result<Packed> {
    let inputs = input::list(folder, out)?;
    files::write_with(out, |file| match ArchiveFormat::of_name(&files::name(out)) {
        ArchiveFormat::Zip => write_zip(threads, &inputs, file),
        format => tarball::write(threads, format, &inputs, file),
    })
}

fn write_zip(threads: NonZeroUsize, inputs: &[Input], out: impl Write) -> Result<Packed> {
    let methods = parallel::map(threads, inputs.iter(), chunk::choose_method, |methods| {
        methods.collect::<Result<Vec<Method>>>()
    })?;
    let jobs = (inputs.iter().zip(&methods))
        .flat_map(|(input, &method)| chunk::ranges(input).map(move |range| (input, method, range)));
    let encode = |(input, method, range)| chunk::encode(input, method, range);
    let progress = Progress::new("packing", inputs.iter().map(|it| it.size).sum(), Unit::Bytes);

    parallel::map(threads, jobs, encode, |chunks| {
        let mut archive = ZipWriter::new(out);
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

fn watched(
    progress: &Progress,
    chunks: impl Iterator<Item = Result<Chunk>>,
) -> impl Iterator<Item = Result<Chunk>> {
    chunks.map(|chunk| {
        ensure!(!process::was_interrupted(), "interrupted");
        chunk.inspect(|chunk| progress.advance(chunk.input_size))
    })
}
