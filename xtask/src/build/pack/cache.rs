//! Keeps deflated chunks in a temporary file, so that a leg's profiles need not deflate them again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::chunk::Chunk;

/// All that a deflated chunk depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub file_sha256: String,
    pub start: u64,
    pub level: u32,
}

pub(in crate::build) struct ChunkCache(Mutex<Store>);

struct Store {
    file: File,
    places: HashMap<Key, Place>,
}

#[derive(Clone)]
struct Place {
    offset: u64,
    length: usize,
    input_size: u64,
    input_crc: crc32fast::Hasher,
}

impl ChunkCache {
    pub fn new_in(folder: &Path) -> Result<Self> {
        Ok(Self(Mutex::new(Store { file: tempfile::tempfile_in(folder)?, places: HashMap::new() })))
    }

    pub(super) fn get_or(&self, key: Key, encode: impl FnOnce() -> Result<Chunk>) -> Result<Chunk> {
        if let Some(chunk) = self.store().read(&key)? {
            return Ok(chunk);
        }
        let chunk = encode()?;
        self.store().write(key, &chunk)?;
        Ok(chunk)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    fn read(&mut self, key: &Key) -> Result<Option<Chunk>> {
        let Some(Place { offset, length, input_size, input_crc }) = self.places.get(key).cloned()
        else {
            return Ok(None);
        };
        let mut bytes = vec![0; length];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes)?;
        Ok(Some(Chunk { bytes, input_size, input_crc }))
    }

    fn write(&mut self, key: Key, Chunk { bytes, input_size, input_crc }: &Chunk) -> Result<()> {
        let offset = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(bytes)?;
        let (length, input_size, input_crc) = (bytes.len(), *input_size, input_crc.clone());
        self.places.insert(key, Place { offset, length, input_size, input_crc });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chunk_is_encoded_once_and_read_back_whole() {
        let cache = ChunkCache::new_in(&std::env::temp_dir()).unwrap();
        let get = |(hash, start, level): (&str, u64, u32), bytes: &str| {
            let (input_size, input_crc) = (start + 1, crc32fast::Hasher::new_with_initial(level));
            let key = Key { file_sha256: hash.to_owned(), start, level };
            let chunk =
                cache.get_or(key, || Ok(Chunk { bytes: bytes.into(), input_size, input_crc }));
            let Chunk { bytes, input_size, input_crc } = chunk.unwrap();
            assert_eq!((input_size, input_crc.finalize()), (start + 1, level));
            String::from_utf8(bytes).unwrap()
        };
        let chunks =
            [(("a", 0, 6), "1"), (("a", 9, 6), "22"), (("a", 0, 7), "3"), (("b", 0, 6), "4")];
        for (key, bytes) in chunks {
            assert_eq!(get(key, bytes), bytes);
            assert_eq!(get(chunks[0].0, "encoded again"), "1");
        }
        chunks.into_iter().for_each(|(key, bytes)| assert_eq!(get(key, "encoded again"), bytes));
    }
}
