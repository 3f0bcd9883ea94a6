//! The offload bundles in a HIP binary: one for each source file with kernels, plain or compressed.

use std::collections::BTreeSet;
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::bufread::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;

use super::{fields, zstd};

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// The entry table comes first and takes under 100 bytes a target.
const LARGEST_TABLE: u64 = 64 << 10;
const LARGEST_INFLATED_BUNDLE: u64 = 2 << 30;
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

/// The targets of each bundle in a `.hip_fatbin` section, less features such as `:xnack-`.
///
/// Bundles are found by their sizes, since the magic can also occur inside one.
pub fn bundles(section: &[u8]) -> impl Iterator<Item = Result<BTreeSet<String>>> {
    fields::records(section, "offload bundle", |bytes| {
        if bytes.starts_with(COMPRESSED_MAGIC) {
            compressed(bytes)
        } else {
            plain(bytes, bytes.len() as u64)
        }
    })
}

/// The targets that one bundle lists. Unlike [`bundles`], this inflates only the start of it.
pub fn listed_targets(bundle: &[u8]) -> Result<BTreeSet<String>> {
    if !bundle.starts_with(COMPRESSED_MAGIC) {
        return Ok(plain(bundle, bundle.len() as u64)?.0);
    }
    let header = Compressed::parse(bundle)?;
    match header.inflate_start().and_then(|table| plain(&table, header.inflated_size)) {
        // Without a stated size, only inflating all of it shows that it is whole.
        Ok((targets, _)) if header.stated_size.is_some() => Ok(targets),
        _ => Ok(compressed(bundle)?.0),
    }
}

/// Whether code compiled for `built` runs on `gpu`: the same target, or its family's generic one.
pub fn runs_on(built: &str, gpu: &str) -> bool {
    let built = built.split(':').next().unwrap_or(built);
    built == gpu || generic_target(gpu) == Some(built)
}

pub fn generic_target(gpu: &str) -> Option<&'static str> {
    let families: [(&str, &[&str]); 6] = [
        ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
        ("gfx9-4-generic", &["gfx942", "gfx950"]),
        ("gfx10-1-generic", &["gfx101"]),
        ("gfx10-3-generic", &["gfx103"]),
        ("gfx11-generic", &["gfx110", "gfx115"]),
        ("gfx12-generic", &["gfx120"]),
    ];
    let has_gpu = |members: &[&str]| members.iter().any(|start| gpu.starts_with(start));
    families.into_iter().find(|(_, members)| has_gpu(members)).map(|(generic, _)| generic)
}

/// Reads the table at the start of a bundle of at most `room` bytes, and returns its size too.
fn plain(start: &[u8], room: u64) -> Result<(BTreeSet<String>, u64)> {
    ensure!(start.starts_with(PLAIN_MAGIC), "it does not start with a bundle's magic");
    let table = &start[..start.len().min(LARGEST_TABLE as usize)];
    let mut targets = BTreeSet::new();
    let mut position = 32;
    let mut end = 0;
    for _ in 0..fields::u64_at(table, 24)? {
        let offset = fields::u64_at(table, position)?;
        let size = fields::u64_at(table, position + 8)?;
        let id = fields::slice(table, position + 24, fields::u64_at(table, position + 16)?)?;
        position += 24 + id.len() as u64;
        let id = String::from_utf8_lossy(id);
        end = offset.saturating_add(size).max(end);
        ensure!(end <= room, "its entry {id} runs past the end");
        if let (Some((_, target)), 1..) = (id.split_once("amdhsa--"), size) {
            targets.extend(target.split(':').next().map(str::to_owned));
        }
    }
    Ok((targets, end.max(position)))
}

/// What the header of a compressed bundle says.
struct Compressed<'a> {
    method: u16,
    header_size: usize,
    /// The first version states no size: it ends where its stream does.
    stated_size: Option<u64>,
    inflated_size: u64,
    stream: &'a [u8],
}

impl<'a> Compressed<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let narrow = |offset| fields::u32_at(bytes, offset).map(u64::from);
        let wide = |offset| fields::u64_at(bytes, offset);
        let (header_size, stated_size, inflated_size) = match fields::u16_at(bytes, 4)? {
            1 => (20, None, narrow(8)?),
            2 => (24, Some(narrow(8)?), narrow(12)?),
            3 => (32, Some(wide(8)?), wide(16)?),
            version => bail!("its format version is {version}, and only 1 to 3 are known"),
        };
        ensure!(
            inflated_size <= LARGEST_INFLATED_BUNDLE,
            "it claims to inflate to {inflated_size} bytes"
        );
        let whole = fields::slice(bytes, 0, stated_size.unwrap_or(bytes.len() as u64))?;
        let stream = whole.get(header_size..).context("it is smaller than its header")?;
        let method = fields::u16_at(bytes, 6)?;
        ensure!([ZLIB, ZSTD].contains(&method), "its compression method {method} is unknown");
        Ok(Self { method, header_size, stated_size, inflated_size, stream })
    }

    fn inflate_start(&self) -> Result<Vec<u8>> {
        if self.method == ZSTD {
            return zstd::first_block(self.stream);
        }
        let mut start = Vec::new();
        ZlibDecoder::new(self.stream).take(LARGEST_TABLE).read_to_end(&mut start)?;
        Ok(start)
    }
}

fn compressed(bytes: &[u8]) -> Result<(BTreeSet<String>, u64)> {
    let Compressed { method, header_size, stated_size, inflated_size, stream } =
        Compressed::parse(bytes)?;
    let mut rest = stream;
    let table = match method {
        ZLIB => inflate(ZlibDecoder::new(&mut rest), inflated_size),
        _ => inflate(
            StreamingDecoder::new(&mut rest).map_err(|error| anyhow!("{error}"))?,
            inflated_size,
        ),
    }?;
    let size = stated_size.unwrap_or((header_size + stream.len() - rest.len()) as u64);
    Ok((plain(&table, inflated_size)?.0, size))
}

/// Keeps the table, and runs through the rest to show that the stream is whole.
fn inflate(decoder: impl Read, stated_size: u64) -> Result<Vec<u8>> {
    let mut decoder = decoder.take(stated_size + 1);
    let mut table = Vec::new();
    decoder.by_ref().take(LARGEST_TABLE).read_to_end(&mut table)?;
    let size = table.len() as u64 + io::copy(&mut decoder, &mut io::sink())?;
    ensure!(size == stated_size, "it does not inflate to the {stated_size} bytes that it states");
    Ok(table)
}
