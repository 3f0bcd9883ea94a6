//! Runs a property on seeded inputs, and damages files for it. The lab's tests use this too.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Panics with the smallest input that it finds on which `property` panics.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// A number that is written over one field of a file.
#[derive(Clone, Debug)]
pub struct Edit {
    /// Headers and tables lie near the two ends, so most edits stay within this many bytes of one.
    reach: usize,
    is_from_end: bool,
    place: Index,
    width: usize,
    value: u64,
}

pub fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let extremes = select(vec![0, 1, u32::MAX.into(), i64::MAX as u64, u64::MAX]);
    let value = prop_oneof![extremes, 0..4096_u64, any::<u64>()];
    let reach = select(vec![128, 1024, usize::MAX]);
    let fields = (reach, any::<bool>(), any::<Index>(), select(vec![1, 2, 4, 8]), value);
    let edit = fields.prop_map(|(reach, is_from_end, place, width, value)| Edit {
        reach,
        is_from_end,
        place,
        width,
        value,
    });
    vec(edit, 1..5)
}

pub fn damaged(sound: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for edit in edits {
        let distance = edit.place.index(edit.reach.min(bytes.len()));
        let place = if edit.is_from_end { bytes.len() - 1 - distance } else { distance };
        let field = bytes.iter_mut().skip(place / edit.width * edit.width).take(edit.width);
        for (byte, new) in field.zip(edit.value.to_le_bytes()) {
            *byte = new;
        }
    }
    bytes
}

/// `accepts` reads a file, and says whether it is whole. It must not panic on any damage, must
/// notice a fair share of the damage, and must refuse a file that is cut short anywhere.
#[track_caller]
pub fn survives(sound: &[u8], cases: u32, accepts: impl Fn(&[u8]) -> bool) {
    assert!(accepts(sound));
    let refused = Cell::new(0);
    for_all(cases, edits(), |edits| {
        refused.set(refused.get() + u32::from(!accepts(&damaged(sound, &edits))));
    });
    assert!(refused.get() > cases / 20, "only {} of {cases} were refused", refused.get());
    for_all(cases / 10, 1..sound.len(), |length| assert!(!accepts(&sound[..length])));
}
