//! HIP's offload bundles, AMD's code objects and CUDA's fat binaries.

#![no_main]

use ggml_audit::binary::{code_object, cuda, hip};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hip::bundles(bytes).for_each(drop);
    cuda::fat_binaries(bytes).for_each(drop);
    let _ = code_object::targets(bytes);
    let _ = cuda::entries_of_object(bytes);
});
