//! The input is the certificate table of a sound Windows program.

#![no_main]

use std::sync::LazyLock;

use ggml_audit::binary::Binary;

/// Where the header says where that table is, counted from the `PE` signature.
const TABLE_ENTRY: usize = 168;

static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
    std::fs::read(std::env::var_os("UNSIGNED_PROGRAM").expect("`run` sets it")).unwrap()
});

libfuzzer_sys::fuzz_target!(|table: &[u8]| {
    let mut signed = [&PROGRAM, table].concat();
    let header = u32::from_le_bytes(signed[0x3c..0x40].try_into().unwrap()) as usize;
    let entry = [PROGRAM.len() as u32, table.len() as u32].map(u32::to_le_bytes).concat();
    signed[header + TABLE_ENTRY..][..entry.len()].copy_from_slice(&entry);
    Binary::parse(&signed).expect("a bad signature does not make the program unreadable");
});
