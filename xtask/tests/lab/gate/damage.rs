//! Seeded damage to real files: no parser may panic, hang or take a cut file for a whole one.

use fastrand::Rng;
use xtask::audit::gate::{self, Expected};
use xtask::binary::kpack::KpackIndex;
use xtask::binary::{Binary, cuda, hip, instructions};

use super::gpu_code::{self, compressed, hip_objects, section_of};
use crate::therock;
use crate::workbench::*;

/// Headers and tables are at the two ends, and extreme values make the best lies.
fn damaged(sound: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, mut random) = (sound.to_vec(), Rng::with_seed(seed));
    for _ in 0..random.usize(1..5) {
        let reach = random.choice([128, 1024, bytes.len()]).unwrap().min(bytes.len());
        let at = if random.bool() {
            random.usize(..reach)
        } else {
            bytes.len() - 1 - random.usize(..reach)
        };
        let lie =
            [0, 1, u64::MAX, i64::MAX as u64, u32::MAX.into(), random.u64(..), random.u64(..4096)];
        let lie = random.choice(lie).unwrap().to_le_bytes();
        let width = random.choice([1, 4, 8]).unwrap();
        bytes[at / width * width..]
            .iter_mut()
            .zip(&lie[..width])
            .for_each(|(byte, lie)| *byte = *lie);
    }
    bytes
}

/// `accepts` parses, and says whether it found the bytes whole.
#[track_caller]
fn survives(sound: &[u8], seeds: u64, accepts: impl Fn(&[u8]) -> bool) {
    assert!(accepts(sound));
    let refused = (0..seeds).filter(|&seed| !accepts(&damaged(sound, seed))).count();
    assert!(refused > 0);
    for length in (1..sound.len() / 2).step_by(sound.len() / 100 + 1) {
        assert!(!accepts(&sound[..length]), "cut at {length} of {}", sound.len());
    }
}

#[test]
fn executables() {
    let bench = Workbench::new();
    for (format, program) in
        [(ELF, "sd-cli"), (ARM, "sd-cli"), (PE, "sd-cli.exe"), (MACHO, "sd-cli")]
    {
        bench.programs(format, MAIN, "");
        survives(&bench.bytes(&format!("bundle/{program}")), 3000, |bytes| {
            let binary = Binary::parse(bytes).ok().flatten();
            binary.is_some_and(|it| instructions::survey(bytes).is_ok() && it.defects.is_empty())
        });
    }
}

#[test]
fn hip_bundles() {
    let bench = Workbench::new();
    hip_objects(&bench, ELF, &["gfx1010,gfx1030"]);
    let plain = section_of(&bench, "hip0.o", ".hip_fatbin");
    for section in [
        compressed(&plain, 1, false),
        compressed(&plain, 2, true),
        compressed(&plain, 3, true),
        plain,
    ] {
        survives(&section, 2000, |bytes| hip::bundles(bytes).all(|bundle| bundle.is_ok()));
    }
}

#[test]
fn cuda_fat_binaries() {
    let section = section_of(&gpu_code::cuda(&["sm_86", "compute_90"]), "kernel.o", ".nv_fatbin");
    survives(&section, 5000, |bytes| cuda::fat_binaries(bytes).all(|it| it.is_ok()));
}

#[test]
fn kpack_archives() {
    survives(&therock::kpack("gfx1030", "rocblas"), 5000, |bytes| KpackIndex::parse(bytes).is_ok());
}

#[test]
fn whole_zips() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.run(&["pack", "bundle", "--out", "sound.zip"]).exits(0);
    survives(&bench.bytes("sound.zip"), 1000, |bytes| {
        bench.write("damaged.zip", bytes);
        gate::audit(&bench.path("damaged.zip"), &Expected::default()).unwrap().passed()
    });
}
