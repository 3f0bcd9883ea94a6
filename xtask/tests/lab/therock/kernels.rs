//! The contents of the stand-in's device wheels: kpack archives, and Tensile's files.

use std::collections::BTreeMap;
use std::io::Write;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use xtask::model::Os;

use super::libraries::SPLIT;
use super::{TARGETS, TheRock};

/// Each target's number in an ELF header's flags.
const MACHINES: [u8; 3] = [0x36, 0x43, 0x48];
const FLAGS_OFFSET: usize = 48;

/// With a target and `.dat.zlib`, this is as long as the longest of hipBLASLt's names: 112.
const LONGEST_PART: &str = "TensileLibrary_B8F8_B8B8_HA_Bias_Aux_SAB_SCD_SAV_UA_Type_B8F8_Contraction_l_Ailk_Bjlk_Cijk_Dijk";

impl TheRock {
    pub(super) fn make_kernels(&self) {
        self.bench.write("k.cl", "kernel void k(global int *p) { *p = 1; }");
        let flags = "--target=amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc -mcpu=gfx1030";
        self.bench.tool(&format!("clang {flags} -o k.hsaco k.cl"));
        let mut code = self.bench.bytes("k.hsaco");
        for (gfx, machine) in TARGETS.into_iter().zip(MACHINES) {
            code[FLAGS_OFFSET] = machine;
            let mut files = self.tensile_files(gfx, &code);
            for archive in SPLIT.map(|stem| self.archive_of(stem)) {
                let stems = SPLIT.into_iter().filter(|stem| self.archive_of(stem) == archive);
                let libraries = Vec::from_iter(stems.map(|stem| self.kernel_name(stem)));
                let bytes = shared_kpack(gfx, &libraries, &code);
                files.insert(format!(".kpack/{archive}_lib_{gfx}.kpack"), bytes);
            }
            files.insert(format!(".kpack/fft_lib_{gfx}.kpack"), kpack(gfx, "rocfft"));
            if !self.version.starts_with("7.13") {
                let link = |path: &String| {
                    let up = "../".repeat(path.split('/').count());
                    json!({ "relpath": path, "target": format!("{up}_rocm_sdk_libraries/{path}") })
                };
                let list = json!({ "version": self.version, "links": Vec::from_iter(files.keys().map(link)) });
                files.insert(format!(".devel_links/{gfx}.json"), list.to_string().into());
            }
            for (path, bytes) in files {
                self.bench
                    .write(&format!("rocm-sdk-device-{gfx}/_rocm_sdk_libraries/{path}"), bytes);
            }
        }
    }

    fn tensile_files(&self, gfx: &str, code: &[u8]) -> BTreeMap<String, Vec<u8>> {
        let runtime = if self.os == Os::Windows { "bin" } else { "lib" };
        let list = rmp_serde::to_vec(&json!({ "solutions": [{ "name": "Cijk" }] })).unwrap();
        let (lazy, helpers) =
            (format!("TensileLibrary_lazy_{gfx}"), format!("Kernels.so-000-{gfx}.hsaco"));
        let (part, fallback) =
            (format!("TensileLibrary_Type_BB_{gfx}"), "TensileLibrary_Type_DD_fallback");
        let subfolder = if gfx == "gfx1150" { "gfx1150/" } else { "" };
        let rocblas = [
            (format!("{lazy}.dat"), catalogue(&[&part, fallback])),
            (format!("{part}.dat"), list.clone()),
            (format!("{part}.co"), code.to_vec()),
            (format!("{fallback}_{gfx}.dat"), list.clone()),
            (format!("{fallback}_{gfx}.hsaco"), code.to_vec()),
            (helpers.clone(), code.to_vec()),
        ];
        let part = format!("{LONGEST_PART}_{gfx}");
        let hipblaslt = [
            (format!("{lazy}.dat.zlib"), zlib(&catalogue(&[&part]))),
            (format!("{part}.dat.zlib"), zlib(&list)),
            (format!("{part}.co"), code.to_vec()),
            (
                format!("TensileLiteLibrary_lazy_{gfx}_Mapping.dat.zlib"),
                zlib(&rmp_serde::to_vec(&BTreeMap::from([(0, &part)])).unwrap()),
            ),
            (helpers, code.to_vec()),
        ];
        let mut files =
            BTreeMap::from(rocblas.map(|(name, bytes)| {
                (format!("{runtime}/rocblas/library/{subfolder}{name}"), bytes)
            }));
        if gfx != "gfx1030" {
            let folder = format!("{runtime}/hipblaslt/library/{gfx}");
            files.extend(hipblaslt.map(|(name, bytes)| (format!("{folder}/{name}"), bytes)));
        }
        files
    }
}

/// An archive as AMD's splitter writes it, with one zstd frame for each library.
fn shared_kpack(gfx: &str, libraries: &[String], code: &[u8]) -> Vec<u8> {
    let frame = compress_to_vec(code, CompressionLevel::Fastest);
    let (mut blob, mut toc) = ((libraries.len() as u32).to_le_bytes().to_vec(), json!({}));
    for (ordinal, library) in libraries.iter().enumerate() {
        blob.extend([&(frame.len() as u32).to_le_bytes()[..], &frame].concat());
        toc[format!("{library}#0")] =
            json!({ gfx: { "type": "hsaco", "ordinal": ordinal, "original_size": code.len() } });
    }
    let table = json!({
        "format_version": 1,
        "group_name": "blas_lib",
        "gfx_arches": [gfx],
        "compression_scheme": "zstd-per-kernel",
        "zstd_offset": 64,
        "zstd_size": blob.len(),
        "toc": toc,
    });
    archive(&blob, &table)
}

fn archive(blob: &[u8], table: &serde_json::Value) -> Vec<u8> {
    let (offset, table) = (64 + blob.len() as u64, rmp_serde::to_vec(table).unwrap());
    [&b"KPAK\x01\0\0\0"[..], &offset.to_le_bytes(), &[0; 48], blob, &table].concat()
}

/// An archive with one kernel, which is not compressed.
pub fn kpack(gfx: &str, library: &str) -> Vec<u8> {
    let table = json!({
        "gfx_arches": [gfx],
        "compression_scheme": "none",
        "blobs": [{ "offset": 64, "size": 4 }],
        "toc": { format!("{library}#0"): { gfx: { "ordinal": 0 } } },
    });
    archive(b"code", &table)
}

/// A lazy Tensile catalogue that names these parts.
pub fn catalogue(parts: &[&str]) -> Vec<u8> {
    let rows =
        parts.iter().map(|part| json!({ "library": { "type": "Placeholder", "value": part } }));
    let library = json!({ "type": "Problem", "rows": Vec::from_iter(rows) });
    rmp_serde::to_vec(&json!({ "solutions": [], "library": library })).unwrap()
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}
