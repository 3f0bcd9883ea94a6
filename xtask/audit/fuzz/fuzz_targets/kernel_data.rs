//! ROCm's kpack archives and markers, and Tensile's catalogues.

#![no_main]

use ggml_audit::binary::catalogue;
use ggml_audit::binary::kpack::{KpackIndex, KpackMarker};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = KpackIndex::parse(bytes);
    let _ = KpackMarker::parse(bytes);
    let _ = catalogue::parts(bytes, false);
    let _ = catalogue::parts(bytes, true);
});
