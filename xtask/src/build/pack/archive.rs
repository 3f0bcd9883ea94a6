//! The zip container, as PKWARE's APPNOTE defines it, written front to back without seeking.
//!
//! The `zip` crate reads these archives but cannot write them: it takes bytes that are deflated
//! already only with their final size, so a whole member would have to be held or written twice.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result, ensure};

use super::Container;
use super::chunk::{Chunk, END_OF_STREAM, Method};
use super::input::{Input, InputKind};
use crate::host::digest::HashingWriter;

const LOCAL_HEADER: u32 = 0x0403_4b50;
const DATA_DESCRIPTOR: u32 = 0x0807_4b50;
const CENTRAL_HEADER: u32 = 0x0201_4b50;
const ZIP64_END: u32 = 0x0606_4b50;
const ZIP64_END_LOCATOR: u32 = 0x0706_4b50;
const END: u32 = 0x0605_4b50;

const VERSION_DEFLATE: u16 = 20;
const VERSION_ZIP64: u16 = 45;
/// Unix, on every host, so that readers honour the modes.
const MADE_BY: u16 = 3 << 8 | VERSION_ZIP64;
const FLAG_DATA_DESCRIPTOR: u16 = 1 << 3;
const FLAG_UTF8_NAME: u16 = 1 << 11;
/// Midnight on 1980-01-01, the earliest that the format can state.
const DOS_TIME_AND_DATE: u32 = (1 << 5 | 1) << 16;
const ZIP64_EXTRA_FIELD: u16 = 1;

/// In a 32-bit field, this sends the reader to the Zip64 one.
const OVERFLOW: u64 = u32::MAX as u64;
/// The header precedes the compressed size, so this leaves room for a file that deflate enlarges.
const ZIP64_MEMBER_SIZE: u64 = OVERFLOW - OVERFLOW / 64;

pub struct ZipWriter<W: Write> {
    out: HashingWriter<BufWriter<W>>,
    central_directory: Record,
    member_count: u64,
}

impl<W: Write> ZipWriter<W> {
    pub fn new(out: W) -> Self {
        let out = HashingWriter::new(BufWriter::with_capacity(1 << 18, out));
        Self { out, central_directory: Record::default(), member_count: 0 }
    }
}

impl<W: Write> Container for ZipWriter<W> {
    fn add(
        &mut self,
        input: &Input,
        method: Method,
        chunks: impl Iterator<Item = Result<Chunk>>,
    ) -> Result<u64> {
        let name_length =
            u16::try_from(input.name.len()).context("a name is too long for a zip")?;
        let entry = Entry { input, method, name_length, offset: self.out.written() };
        self.out.write_all(&entry.local_header().0)?;
        let (mut crc, start) = (crc32fast::Hasher::new(), self.out.written());
        for chunk in chunks {
            let chunk = chunk?;
            self.out.write_all(&chunk.bytes)?;
            crc.combine(&chunk.input_crc);
        }
        if method == Method::Deflated {
            self.out.write_all(&END_OF_STREAM)?;
        }
        let packed_size = self.out.written() - start;
        let contents = Contents { crc: crc.finalize(), packed_size, size: input.size };
        match method {
            Method::Deflated => self.out.write_all(&entry.data_descriptor(contents).0)?,
            Method::Stored { crc } => {
                ensure!(crc == contents.crc, "{} changed meanwhile", input.location.display());
            }
        }
        self.central_directory.0.extend(entry.central_header(contents).0);
        self.member_count += 1;
        Ok(packed_size)
    }

    fn finish(mut self) -> Result<(u64, String)> {
        let offset = self.out.written();
        let (count, size) = (self.member_count, self.central_directory.0.len() as u64);
        let mut tail = self.central_directory;
        if count >= u16::MAX.into() || size >= OVERFLOW || offset >= OVERFLOW {
            const REST_OF_RECORD: u64 = 44;
            tail = tail.u32(ZIP64_END).u64(REST_OF_RECORD).u16(MADE_BY).u16(VERSION_ZIP64);
            tail = tail.u32(0).u32(0).u64(count).u64(count).u64(size).u64(offset);
            tail = tail.u32(ZIP64_END_LOCATOR).u32(0).u64(offset + size).u32(1);
        }
        let count = u16::try_from(count).unwrap_or(u16::MAX);
        tail = tail.u32(END).u16(0).u16(0).u16(count).u16(count).capped(size).capped(offset).u16(0);
        self.out.write_all(&tail.0)?;
        self.out.flush()?;
        Ok((self.out.written(), self.out.finish()))
    }
}

struct Entry<'a> {
    input: &'a Input,
    method: Method,
    name_length: u16,
    offset: u64,
}

#[derive(Clone, Copy, Default)]
struct Contents {
    crc: u32,
    packed_size: u64,
    size: u64,
}

impl Entry<'_> {
    fn is_zip64(&self) -> bool {
        self.input.size >= ZIP64_MEMBER_SIZE || self.offset >= OVERFLOW
    }

    fn local_header(&self) -> Record {
        let size = self.input.size;
        let contents = match self.method {
            Method::Stored { crc } => Contents { crc, packed_size: size, size },
            Method::Deflated => Contents::default(),
        };
        let extra = self.extra_field(&[contents.size, contents.packed_size]);
        let header = self.common_fields(Record::default().u32(LOCAL_HEADER), contents, &extra);
        header.bytes(self.input.name.as_bytes()).bytes(&extra.0)
    }

    fn data_descriptor(&self, Contents { crc, packed_size, size }: Contents) -> Record {
        let start = Record::default().u32(DATA_DESCRIPTOR).u32(crc);
        if self.is_zip64() {
            start.u64(packed_size).u64(size)
        } else {
            start.capped(packed_size).capped(size)
        }
    }

    fn central_header(&self, contents: Contents) -> Record {
        let mode = match self.input.kind {
            InputKind::File => 0o100_644,
            InputKind::Executable => 0o100_755,
            InputKind::EmptyFolder => 0o040_755,
        };
        let (comment_length, disk, internal_attributes) = (0, 0, 0);
        let extra = self.extra_field(&[contents.size, contents.packed_size, self.offset]);
        self.common_fields(Record::default().u32(CENTRAL_HEADER).u16(MADE_BY), contents, &extra)
            .u16(comment_length)
            .u16(disk)
            .u16(internal_attributes)
            .u32(mode << 16)
            .capped(self.unless_zip64(self.offset))
            .bytes(self.input.name.as_bytes())
            .bytes(&extra.0)
    }

    /// The run of fields that the local and the central header share.
    fn common_fields(&self, start: Record, contents: Contents, extra: &Record) -> Record {
        let (flags, method) = match self.method {
            Method::Stored { .. } => (FLAG_UTF8_NAME, 0),
            Method::Deflated => (FLAG_UTF8_NAME | FLAG_DATA_DESCRIPTOR, 8),
        };
        start
            .u16(if self.is_zip64() { VERSION_ZIP64 } else { VERSION_DEFLATE })
            .u16(flags)
            .u16(method)
            .u32(DOS_TIME_AND_DATE)
            .u32(contents.crc)
            .capped(self.unless_zip64(contents.packed_size))
            .capped(self.unless_zip64(contents.size))
            .u16(self.name_length)
            .u16(extra.0.len() as u16)
    }

    fn unless_zip64(&self, value: u64) -> u64 {
        if self.is_zip64() { OVERFLOW } else { value }
    }

    fn extra_field(&self, values: &[u64]) -> Record {
        if !self.is_zip64() {
            return Record::default();
        }
        let start = Record::default().u16(ZIP64_EXTRA_FIELD).u16(size_of_val(values) as u16);
        values.iter().fold(start, |record, &value| record.u64(value))
    }
}

/// Little-endian fields, one after another.
#[derive(Default)]
struct Record(Vec<u8>);

impl Record {
    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// 32 bits, or [`OVERFLOW`] for a value that needs more.
    fn capped(self, value: u64) -> Self {
        self.u32(u32::try_from(value).unwrap_or(u32::MAX))
    }
}
