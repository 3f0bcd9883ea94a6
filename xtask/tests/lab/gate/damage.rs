//! Seeded damage to real files: no reader may panic, hang or take a cut file for a whole one.

#[path = "../../../audit/tests/properties/damage.rs"]
mod property;

use proptest::prelude::*;
use proptest::sample::Index;
use xtask::audit::gate::{self, Expected};
use xtask::binary::instructions::{self, Allowed, Extensions};
use xtask::binary::kpack::KpackIndex;
use xtask::binary::{Authenticode, Binary, cuda, hip};

use self::property::{damaged, edits, for_all, survives};
use super::gpu_code::{self, compressed, hip_objects, section_of};
use crate::therock;
use crate::workbench::*;

/// It tests the processor, so that the whole analysis of instructions runs on it.
const GUARDED: &str = include_str!("../../../audit/fuzz/seed.c");
const NOTHING: Allowed = Allowed { anywhere: Extensions::NONE, on_loading: Extensions::NONE };

/// For each format and processor, the bytes of a program with this code.
fn programs(code: &str) -> [Vec<u8>; 4] {
    let bench = Workbench::new();
    [(ELF, "sd-cli"), (ARM, "sd-cli"), (PE, "sd-cli.exe"), (MACHO, "sd-cli")].map(
        |(format, name)| {
            bench.programs(format, &format!("{code}\n{MAIN}"), "-O1");
            bench.bytes(&format!("bundle/{name}"))
        },
    )
}

#[test]
fn executables() {
    for program in programs(GUARDED) {
        survives(&program, 3000, |bytes| {
            let Ok(Some(binary)) = Binary::parse(bytes) else { return false };
            instructions::excess(bytes, NOTHING).is_ok()
                && binary.defects.is_empty()
                && binary.symbols.is_some()
        });
    }
}

#[test]
fn any_bytes_in_a_function_that_tests_the_processor() {
    const ROOM: [u8; 64] = [0x90; 64];
    let code =
        GUARDED.replace("level = answer;", r#"__asm__(".fill 64, 1, 0x90"); level = answer;"#);
    for program in programs(&code) {
        let start = memchr::memmem::find(&program, &ROOM).unwrap();
        for_all(500, any::<[u8; ROOM.len()]>(), |noise| {
            let mut bytes = program.clone();
            bytes[start..][..noise.len()].copy_from_slice(&noise);
            instructions::excess(&bytes, NOTHING).unwrap();
        });
    }
}

#[test]
fn authenticode() {
    let bench = Workbench::new();
    bench.programs(PE, MAIN, "");
    bench.tool("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert");
    let is_intact = |bytes: &[u8]| {
        let facts = Binary::parse(bytes).ok().flatten().and_then(|binary| binary.windows);
        facts.is_some_and(|facts| facts.signature == Authenticode::Intact)
    };
    let code_size = bench.bytes("bundle/sd-cli.exe").len();
    for digest in ["sha1", "sha256", "sha384", "sha512"] {
        bench.tool(&format!(
            "osslsigncode sign -h {digest} -certs cert -key key -in bundle/sd-cli.exe -out {digest}.exe"
        ));
        let signed = bench.bytes(&format!("{digest}.exe"));
        survives(&signed, 500, is_intact);
        let (code, table) = signed.split_at(code_size);
        for_all(500, edits(), |edits| {
            drop(Binary::parse(&[code, &damaged(table, &edits)].concat()))
        });

        // The signature covers every byte before it, except for the header's checksum.
        let checksum = usize::from(signed[0x3c]) + 88;
        for_all(500, (any::<Index>(), 1..=u8::MAX), |(place, change)| {
            let place = place.index(code_size);
            let mut bytes = signed.clone();
            bytes[place] ^= change;
            assert_eq!(is_intact(&bytes), (checksum..checksum + 4).contains(&place));
        });
    }
}

#[test]
fn hip_bundles() {
    let bench = Workbench::new();
    hip_objects(&bench, ELF, &["gfx1010,gfx1030"]);
    let mut plain = section_of(&bench, "hip0.o", ".hip_fatbin");
    // The section ends in a zero that is no part of the bundle.
    plain.pop();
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
    survives(&section, 5000, |bytes| cuda::fat_binaries(bytes).all(|unit| unit.is_ok()));
}

#[test]
fn kpack_archives() {
    survives(&therock::kpack("gfx1030", "rocblas"), 5000, |bytes| KpackIndex::parse(bytes).is_ok());
}

#[test]
fn whole_archives() {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.run(&["pack", "bundle", "--out", "bundle.zip"]).exits(0);
    bench.tool("tar -czf bundle.tar.gz bundle");
    bench.tool("tar -cJf bundle.tar.xz bundle");
    for name in ["bundle.zip", "bundle.tar.gz", "bundle.tar.xz"] {
        survives(&bench.bytes(name), 1000, |bytes| {
            std::fs::write(bench.path(name), bytes).unwrap();
            gate::audit(&bench.path(name), &Expected::default()).unwrap().passed()
        });
    }
}
