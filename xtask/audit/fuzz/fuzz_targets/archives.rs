//! The whole gate, on a zip or a tarball.
//!
//! A plain tar is compressed here. No checksum then covers its files, so damage to them reaches
//! the loader model and the rules.

#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use ggml_audit::gate::{self, Expected, Known};
use ggml_audit::host::usage::UsageError;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (name, archive) = match bytes {
        [b'P', b'K', ..] => ("bundle.zip", bytes.to_vec()),
        [0x1f, 0x8b, ..] => ("bundle.tar.gz", bytes.to_vec()),
        [0xfd, b'7', ..] => ("bundle.tar.xz", bytes.to_vec()),
        _ => ("bundle.tar.gz", gzip(bytes)),
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, archive).unwrap();
    match gate::audit(&path, &Expected::default(), &Known::default()) {
        Ok(report) => drop(report.to_string()),
        // Any other fault of the archive is a finding.
        Err(error) => assert!(error.is::<UsageError>(), "{error:#}"),
    }
});

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}
