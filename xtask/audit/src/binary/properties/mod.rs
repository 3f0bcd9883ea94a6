//! Seeded properties of the GPU readers: what is written reads back, a file that is cut short is
//! refused, and no damage causes a panic.

mod samples;

use std::fmt::Debug;

use anyhow::Result;
use fastrand::Rng;

use super::kpack::KpackIndex;
use super::{catalogue, code_object, cuda, hip};

const SEEDS: u64 = 100;
const DAMAGES_PER_SEED: usize = 20;

/// `write` returns a file and what it says.
fn holds<Fact: Debug + PartialEq>(
    write: impl Fn(&mut Rng) -> (Vec<u8>, Fact),
    read: impl Fn(&[u8]) -> Result<Fact>,
) {
    let mut refused = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let (bytes, fact) = write(random);
        assert_eq!(read(&bytes).ok().as_ref(), Some(&fact), "seed {seed}");
        for _ in 0..DAMAGES_PER_SEED {
            let cut = &bytes[..random.usize(..bytes.len())];
            assert_ne!(read(cut).ok().as_ref(), Some(&fact), "seed {seed}, cut at {}", cut.len());
            refused += usize::from(read(&damaged(&bytes, random)).is_err());
        }
    }
    assert!(refused > 0);
}

/// Extreme values make the best false sizes.
fn damaged(sound: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..random.usize(1..4) {
        let values = [0, 1, u64::MAX, i64::MAX as u64, random.u64(..), random.u64(..256)];
        let value = random.choice(values).unwrap().to_le_bytes();
        let (start, width) = (random.usize(..bytes.len()), random.choice([1, 2, 4, 8]).unwrap());
        bytes[start..].iter_mut().zip(&value[..width]).for_each(|(byte, new)| *byte = *new);
    }
    bytes
}

#[test]
fn kpack_archives() {
    holds(samples::kpack, |bytes| {
        Ok(KpackIndex::parse(bytes)?.targets_of("rocblas").map(str::to_owned).collect())
    });
}

#[test]
fn sections_of_offload_bundles() {
    holds(
        |random| samples::section(random, samples::offload_bundle),
        |bytes| hip::bundles(bytes).collect(),
    );
}

#[test]
fn code_objects_that_are_bundles() {
    holds(samples::offload_bundle, code_object::targets);
}

#[test]
fn code_objects_that_are_elf_files() {
    holds(samples::elf_code_object, code_object::targets);
}

#[test]
fn sections_of_fat_binaries() {
    holds(
        |random| samples::section(random, samples::fat_binary),
        |bytes| cuda::fat_binaries(bytes).collect(),
    );
}

#[test]
fn catalogues() {
    holds(|random| samples::catalogue(random, 4), |bytes| catalogue::parts(bytes, false));
}

#[test]
fn compressed_catalogues() {
    let write = |random: &mut Rng| {
        let (bytes, parts) = samples::catalogue(random, 4);
        (samples::zlib(&bytes), parts)
    };
    holds(write, |bytes| catalogue::parts(bytes, true));
}

#[test]
fn a_catalogue_may_be_larger_than_the_window_of_its_reader() {
    for seed in 0..4 {
        let (bytes, parts) = samples::catalogue(&mut Rng::with_seed(seed), 5000);
        assert!(bytes.len() > 512 << 10, "{}", bytes.len());
        assert_eq!(catalogue::parts(&bytes, false).unwrap(), parts);
        assert!(catalogue::parts(&bytes[..bytes.len() - 1], false).is_err());
    }
}
