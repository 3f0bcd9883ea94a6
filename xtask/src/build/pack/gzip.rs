//! The gzip container around a tar. It joins the very chunks that a zip would hold into one stream.

use std::io::{BufWriter, Write};

use anyhow::Result;
use crc32fast::Hasher as Crc;
use flate2::Compression;

use super::chunk::{Chunk, END_OF_STREAM, LEVEL, Method, deflate};
use super::input::Input;
use super::{Container, tarball};
use crate::host::digest::HashingWriter;

/// Deflate, with no name and no time, from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub struct TarGzWriter<W: Write> {
    out: HashingWriter<BufWriter<W>>,
    crc: Crc,
    tar_size: u64,
}

impl<W: Write> TarGzWriter<W> {
    pub fn new(out: W) -> Result<Self> {
        let mut out = HashingWriter::new(BufWriter::with_capacity(1 << 18, out));
        out.write_all(&HEADER)?;
        Ok(Self { out, crc: Crc::new(), tar_size: 0 })
    }

    /// Pads the last file to a whole block, and adds what follows it in the tar.
    fn add_after_padding(&mut self, bytes: &[u8]) -> Result<()> {
        let bytes = [tarball::padding(self.tar_size), bytes].concat();
        self.crc.update(&bytes);
        self.tar_size += bytes.len() as u64;
        Ok(self.out.write_all(&deflate(LEVEL, &[], &bytes)?)?)
    }
}

impl<W: Write> Container for TarGzWriter<W> {
    fn add(
        &mut self,
        input: &Input,
        method: Method,
        chunks: impl Iterator<Item = Result<Chunk>>,
    ) -> Result<u64> {
        self.add_after_padding(&tarball::header(input)?)?;
        let start = self.out.written();
        for chunk in chunks {
            let Chunk { bytes, input_size, input_crc } = chunk?;
            self.out.write_all(&match method {
                Method::Deflated => bytes,
                Method::Stored { .. } => deflate(Compression::none(), &[], &bytes)?,
            })?;
            self.crc.combine(&input_crc);
            self.tar_size += input_size;
        }
        Ok(self.out.written() - start)
    }

    fn finish(mut self) -> Result<(u64, String)> {
        self.add_after_padding(&tarball::END)?;
        // The format keeps only the low 32 bits of the size.
        let (crc, size) = (self.crc.finalize(), self.tar_size as u32);
        self.out
            .write_all(&[&END_OF_STREAM[..], &crc.to_le_bytes(), &size.to_le_bytes()].concat())?;
        self.out.flush()?;
        Ok((self.out.written(), self.out.finish()))
    }
}
