//! ELF, PE and Mach-O files, with their signatures.

#![no_main]

use ggml_audit::binary::Binary;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Binary::parse_slices(bytes);
});
