//! The analysis of instructions. Nothing is allowed, so every use starts the search for tests.

#![no_main]

use ggml_audit::binary::instructions::{self, Allowed, Extensions};
use ggml_audit::binary::{Binary, Machine};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let allowed = Allowed { anywhere: Extensions::NONE, on_loading: Extensions::NONE };
    for binary in Binary::parse_slices(bytes).unwrap_or_default() {
        if matches!(binary.machine, Machine::Supported(_)) {
            let _ = instructions::excess(&bytes[binary.extent], allowed);
        }
    }
});
