//! The readers of GPU code and kernel data: what is written reads back, a file that is cut short
//! does not, and no damage causes a panic.

use std::cell::Cell;
use std::fmt::Debug;

use anyhow::Result;
use ggml_audit::binary::kpack::KpackIndex;
use ggml_audit::binary::{catalogue, code_object, cuda, hip};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::damage::{damaged, edits, for_all};
use crate::samples::{self, Sample};

const FILES: u32 = 100;
const DAMAGES_PER_FILE: usize = 20;

#[track_caller]
fn holds<Fact: Debug + PartialEq>(
    samples: impl Sample<Fact>,
    read: impl Fn(&[u8]) -> Result<Fact>,
) {
    let refused = Cell::new(0);
    let damages = vec((any::<Index>(), edits()), 1..2 * DAMAGES_PER_FILE);
    for_all(FILES, (samples, damages), |((bytes, fact), damages)| {
        assert_eq!(read(&bytes).unwrap(), fact);
        for (cut, edits) in damages {
            assert_ne!(read(&bytes[..cut.index(bytes.len())]).ok().as_ref(), Some(&fact));
            refused.set(refused.get() + u32::from(read(&damaged(&bytes, &edits)).is_err()));
        }
    });
    assert!(refused.get() > FILES, "only {} were refused", refused.get());
}

#[test]
fn kpack_archives() {
    holds(samples::kpack(), |bytes| {
        Ok(KpackIndex::parse(bytes)?.targets_of("rocblas").map(str::to_owned).collect())
    });
}

#[test]
fn sections_of_offload_bundles() {
    holds(samples::section(samples::offload_bundle()), |bytes| hip::bundles(bytes).collect());
}

#[test]
fn code_objects_that_are_bundles() {
    holds(samples::offload_bundle(), code_object::targets);
}

#[test]
fn code_objects_that_are_elf_files() {
    holds(samples::elf_code_object(), code_object::targets);
}

#[test]
fn sections_of_fat_binaries() {
    holds(samples::section(samples::fat_binary()), |bytes| cuda::fat_binaries(bytes).collect());
}

#[test]
fn catalogues() {
    holds(samples::catalogue(4), |bytes| catalogue::parts(bytes, false));
}

#[test]
fn compressed_catalogues() {
    let samples = samples::catalogue(4).prop_map(|(bytes, parts)| (samples::zlib(&bytes), parts));
    holds(samples, |bytes| catalogue::parts(bytes, true));
}

#[test]
fn a_catalogue_may_be_larger_than_the_window_of_its_reader() {
    for_all(4, samples::catalogue(5000), |(bytes, parts)| {
        assert!(bytes.len() > 512 << 10, "{}", bytes.len());
        assert_eq!(catalogue::parts(&bytes, false).unwrap(), parts);
        assert!(catalogue::parts(&bytes[..bytes.len() - 1], false).is_err());
    });
}
