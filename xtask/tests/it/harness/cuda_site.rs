//! A stand-in for NVIDIA's download site.

use std::io::{Cursor, Write};

use serde_json::json;
use xtask::host::digest;

use super::mirror::Mirror;

/// A toolkit for Windows. The manifest gives `size` for each archive, or else the true one.
pub fn serve_cuda(mirror: &Mirror, version: &str, size: Option<u64>) {
    let mut manifest = json!({});
    for component in [
        "cuda_nvcc",
        "cuda_cudart",
        "cuda_cccl",
        "libcublas",
        "cuda_crt",
        "libnvvm",
        "cuda_nvprune",
    ] {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in ["LICENSE", &format!("bin/{component}.dll")] {
            zip.start_file(
                format!("{component}-archive/{name}"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
            zip.write_all(component.as_bytes()).unwrap();
        }
        let (path, zip) = (
            format!("{component}/windows-x86_64/{component}.zip"),
            zip.finish().unwrap().into_inner(),
        );
        let size = size.unwrap_or(zip.len() as u64);
        let entry = json!({ "relative_path": path, "sha256": digest::sha256(&zip), "size": size.to_string() });
        manifest[component] = json!({ "windows-x86_64": entry });
        mirror.add(&path, zip);
    }
    mirror.add(&format!("redistrib_{version}.json"), manifest.to_string());
}
